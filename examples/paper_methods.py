"""The trees of Xu et al. (2015) on a real trial: prognostic, interaction, Wald and coefficient."""

import liketree

trial = liketree.datasets.load("gbsg")
shared_arguments = {
    "outcome": {"time": "rfstime", "event": "status"},
    "adjust": ["age", "size"],
    "split_on": ["meno", "grade", "nodes", "pgr", "er"],
    "selection": "cv",
}
trees = {
    "Adjusted prognostic tree (G_a)": liketree.fit(trial, **shared_arguments),
    "Adjusted interaction tree (G_ai)": liketree.fit(trial, treatment="hormon", **shared_arguments),
    "Prognostic tree by the Wald statistic": liketree.fit(
        trial, statistic="wald", **shared_arguments
    ),
    "Prognostic tree by the coefficient": liketree.fit(trial, statistic="coef", **shared_arguments),
}
for title, tree in trees.items():
    print(f"== {title} ==\n{tree}\n")
