"""Treatment effect heterogeneity in a three-arm trial: fitting, prediction and a figure."""

import liketree

trial = liketree.datasets.load("colon")
tree = liketree.fit(
    trial,
    outcome={"time": "time", "event": "status"},
    treatment="rx",
    reference="Obs",
    adjust=["nodes", "extent"],
    id="id",
    max_splits=1,
)
print(tree)

# The best split can be inspected even if it is not statistically significant.
one_split_tree = tree.prune(n_splits=1)
print(one_split_tree.effects()[["node", "contrast", "estimate", "lower", "upper"]])
print(one_split_tree.predict(trial.head(3), "rmst", times=5 * 365, per_arm=True))
one_split_tree.render("colon.pdf")
