"""The figures of docs/gallery.md.

Usage: python examples/gallery.py [OUTPUT_DIRECTORY]
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import chi2

import liketree

GBSG_LABELS = {
    "rfstime": "Time to recurrence or death",
    "hormon": {"name": "hormone therapy", "levels": {0: "Control", 1: "Tamoxifen"}},
    "nodes": "Positive lymph nodes",
    "pgr": {"name": "Progesterone receptor", "unit": "fmol/L"},
    "er": {"name": "Oestrogen receptor", "unit": "fmol/L"},
    "size": {"name": "Tumour size", "unit": "mm"},
    "age": {"name": "Age", "unit": "years"},
    "grade": "Grade",
    "meno": {"name": "Menopause", "levels": {0: "before", 1: "after"}},
}
TRIAL_LABELS = {
    "months": "Time to progression",
    "arm": "treatment",
    "mutation": {"name": "Mutation", "levels": {0: "absent", 1: "present"}},
    "marker": {"name": "Serum marker", "unit": "ng/mL"},
    "response": "Tumour response",
    "score": {"name": "Symptom score", "unit": "points"},
    "state": "State at one year",
}
COLON_LABELS = {
    "time": "Time to death",
    "rx": {"name": "treatment", "levels": {"Obs": "Observation"}},
    "nodes": "Positive lymph nodes",
    "node4": {"name": "Positive lymph nodes", "levels": {0: "4 or fewer", 1: "more than 4"}},
    "extent": {
        "name": "Local spread",
        "levels": {1: "submucosa", 2: "muscle", 3: "serosa", 4: "beyond"},
    },
}
YEAR_AXIS_OPTIONS = {"time_unit": "years", "time_scale": 365.25}


def generate_trial(row_count: int = 1000) -> pd.DataFrame:
    """Simulate a trial whose drug benefits only mutation carriers, most if `marker` exceeds 20."""
    rng = np.random.default_rng(4)
    table = pd.DataFrame(
        {
            "arm": rng.choice(["Placebo", "Drug"], row_count),
            "age": rng.integers(40, 80, row_count),
            "mutation": rng.integers(2, size=row_count),
            "marker": np.where(
                rng.random(row_count) < 0.1, np.nan, rng.lognormal(3, 0.5, row_count).round()
            ),
            "region": rng.choice(["Africa", "Americas", "Asia", "Europe"], row_count),
        }
    )
    benefit = (table["arm"] == "Drug") * table["mutation"] * (0.45 + 1.1 * (table["marker"] > 20))
    event_times = rng.exponential(18 * np.exp(benefit - 0.02 * (table["age"] - 60)))
    censoring_times = rng.uniform(24, 60, row_count)
    latent_state = 1.5 * benefit + rng.logistic(size=row_count)
    return table.assign(
        months=np.minimum(event_times, censoring_times),
        progressed=(event_times <= censoring_times).astype(int),
        response=(latent_state > 0.8).astype(int),
        score=50 - 8 * benefit + rng.normal(0, 10, row_count),
        state=pd.cut(
            latent_state, [-np.inf, -0.5, 1.5, np.inf], labels=["worse", "stable", "better"]
        ),
    )


def generate_scan_table(variant_count: int = 60_000) -> pd.DataFrame:
    """Simulate the output of a genome-wide `scan` with one association peak."""
    rng = np.random.default_rng(1)
    relative_lengths = np.linspace(5, 1, 22)
    chromosome_sizes = (variant_count * relative_lengths / relative_lengths.sum()).astype(int)
    chromosome = np.repeat(np.arange(1, 23), chromosome_sizes)
    table = pd.DataFrame({"chromosome": chromosome, "lrt": rng.chisquare(1, len(chromosome))})
    table.loc[30_000:30_011, "lrt"] = chi2.isf(10 ** -rng.uniform(4, 9, 12), 1)
    return table.assign(variable="variant " + table.index.astype(str), position=table.index, df=1)


def main(output_directory: Path) -> None:
    """Write each figure as a PNG file, and one HTML report, to `output_directory`."""
    gbsg = liketree.datasets.load("gbsg")
    gbsg_arguments: dict[str, Any] = {
        "outcome": {"time": "rfstime", "event": "status"},
        "treatment": "hormon",
        "rule": "prognostic",
        "id": "pid",
    }
    gbsg_tree = liketree.fit(gbsg, **gbsg_arguments)
    print(gbsg_tree)
    cv_tree = liketree.fit(gbsg, **gbsg_arguments, selection="cv")
    comparison = liketree.compare(
        gbsg, **gbsg_arguments, selection="none", max_splits=2, holdout=None
    )

    trial = generate_trial()
    trial_arguments: dict[str, Any] = {
        "treatment": "arm",
        "reference": "Placebo",
        "adjust": "age",
        "split_on": ["mutation", "marker", "region"],
    }
    survival_outcome = {"time": "months", "event": "progressed"}
    trial_tree = liketree.fit(trial, outcome=survival_outcome, **trial_arguments)
    binomial_tree = liketree.fit(trial, "binomial", "response", **trial_arguments)
    gaussian_tree = liketree.fit(trial, "gaussian", "score", **trial_arguments)
    multinomial_tree = liketree.fit(trial, "multinomial", "state", **trial_arguments)

    colon_tree = liketree.fit(
        liketree.datasets.load("colon"),
        outcome={"time": "time", "event": "status"},
        treatment="rx",
        reference="Obs",
        adjust=["age", "sex"],
        rule="prognostic",
    )

    figures = {
        "full": trial_tree.plot(labels=TRIAL_LABELS, time_unit="months", bands=True),
        "compact": trial_tree.plot("compact", labels=TRIAL_LABELS),
        "sideways": trial_tree.plot("sideways", labels=TRIAL_LABELS),
        "forest": trial_tree.plot(
            "forest", labels=TRIAL_LABELS, width="single", title=False, notes=False
        ),
        "three-arms": colon_tree.plot(labels=COLON_LABELS, **YEAR_AXIS_OPTIONS),
        "single": gbsg_tree.plot(
            labels=GBSG_LABELS, **YEAR_AXIS_OPTIONS, width="single", notes=False
        ),
        "outline": gbsg_tree.prune(alpha=0).plot("sideways", labels=GBSG_LABELS),
        "binomial": binomial_tree.plot(labels=TRIAL_LABELS),
        "gaussian": gaussian_tree.plot(labels=TRIAL_LABELS),
        "multinomial": multinomial_tree.plot(labels=TRIAL_LABELS),
        "pruning": cv_tree.plot("pruning"),
        "profile": gbsg_tree.plot_profile("pgr", 3, statistics=["lrt", "wald"], labels=GBSG_LABELS),
        "stability": gbsg_tree.stability(200).plot(labels=GBSG_LABELS),
        "comparison": comparison.plot("nodes", labels=GBSG_LABELS),
        "manhattan": liketree.manhattan(generate_scan_table(), title="A simulated scan"),
    }
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        (output_directory / f"{name}.png").write_bytes(figure.as_bytes("png", dpi=130))

    # The report includes these two results only if they have been computed.
    trial_tree.benefit(24)
    trial_tree.stability(50)
    trial_tree.render(output_directory / "report.html", labels=TRIAL_LABELS, time_unit="months")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "gallery"))
