"""Results that a refactoring must not change, computed through the public interface alone.

`python tests/snapshots.py PATTERN` records the cases whose names match the regular expression.
"""

import itertools
import json
import re
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm

import liketree
from factories import GBSG_OUTCOME, REFERENCE_DIRECTORY, CoxWithoutSweep, load_reference_table
from liketree_statsmodels import from_statsmodels

SNAPSHOT_DIRECTORY = REFERENCE_DIRECTORY / "snapshots"
PREDICTED_ROW_COUNT = 8
TIME_STATUS_OUTCOME = {"time": "time", "event": "status"}
STAGEC = {"data": "stagec", "exclude": "fold", "min_leaf": 10}
GBSG = {
    "data": "gbsg",
    "outcome": GBSG_OUTCOME,
    "adjust": "age",
    "treatment": "hormon",
    "id": "pid",
}
SMALL_SEARCH = {"split_on": ["meno", "grade", "nodes"], "min_leaf": 60}
COLON = {
    "data": "colon",
    "outcome": TIME_STATUS_OUTCOME,
    "treatment": "rx",
    "adjust": "age",
    "id": "id",
}
VETERAN = {"data": "veteran", "outcome": TIME_STATUS_OUTCOME, "treatment": "trt"}
LUNG = {"data": "lung", "outcome": TIME_STATUS_OUTCOME, "exclude": ["quarter", "w"]}
WAGES = {"data": "cps1985", "outcome": "log_wage", "exclude": "wage"}

MODEL_BY_LIKELIHOOD = {
    "cox": GBSG,
    "weibull": GBSG,
    "lognormal": GBSG | SMALL_SEARCH,
    "weighted_cox": GBSG | SMALL_SEARCH,
    "concordance": GBSG | SMALL_SEARCH | {"adjust": "meno", "split_on": ["grade", "nodes"]},
    "exp": GBSG | SMALL_SEARCH,
    "gaussian": WAGES | {"treatment": "gender", "adjust": "education"},
    "binomial": {"data": "swisslabor", "outcome": "participation", "treatment": "foreign"},
    "poisson": {"data": "nmes1988", "outcome": "visits", "treatment": "insurance", "min_leaf": 80},
    "negbin": {"data": "quine", "outcome": "days", "treatment": "sex"},
    "multinomial": WAGES | {"outcome": "sector", "treatment": "gender", "min_leaf": 150},
    "gini": {"data": "swisslabor", "outcome": "participation", "treatment": "foreign"},
}
PREDICTION_KINDS = {
    "cox": ["risk", "survival", "rmst"],
    "weibull": ["median", "mean", "survival", "rmst"],
    "lognormal": ["median", "mean", "survival", "rmst"],
    "exp": ["rate", "survival"],
    "poisson": ["mean", "rate"],
    "multinomial": ["probability", "class"],
    "gini": ["class", "probability"],
    "gaussian": ["mean"],
    "binomial": ["probability"],
    "negbin": ["mean"],
}
OPTIONS_BY_SELECTION = {
    "permutation": {},
    "cv": {},
    "test": {},
    "bootstrap": {"resamples": 10},
    "cp": {"folds": 3},
    "1se": {"folds": 3},
    "none": {},
}
ARGUMENTS_BY_CASE = {
    "demo": GBSG | {"rule": "prognostic", "adjust": ["age", "size"], "max_splits": 10},
    "three-arms": COLON,
    "three-arms-joint": COLON | {"rule": "joint", "reference": "Obs"},
    "no-treatment": LUNG | {"adjust": "age"},
    "honest": GBSG | {"honest": 0.4, "selection": "none"},
    "honest-no-treatment": WAGES | {"likelihood": "gaussian", "honest": 0.5},
    "fair-ranking": GBSG | {"ranking": "fair"},
    "fair-ranking-factors": WAGES | {"likelihood": "gaussian", "ranking": "fair"},
    "screen-top": COLON | {"screen_top": 3},
    "screen-top-prognostic": LUNG | {"screen_top": 2},
    "where": GBSG | {"where": {"meno": 1}},
    "limits": WAGES
    | {"likelihood": "gaussian", "max_splits": None, "max_depth": 3, "min_split": 90},
    "weights": LUNG | {"weights": "w", "exclude": "quarter"},
    "breslow": LUNG | {"options": {"ties": "breslow"}, "level": 0.2},
    "delayed-entry": {
        "data": "mgus2",
        "outcome": {"entry": "entry", "time": "exit", "event": "death"},
        "id": "id",
    },
    "missing-side": {"data": "lung_missing", "outcome": TIME_STATUS_OUTCOME},
    "missing-surrogate": {
        "data": "lung_missing",
        "outcome": TIME_STATUS_OUTCOME,
        "missing": "surrogate",
    },
    "many-levels": WAGES | {"likelihood": "gaussian", "categorical": "education"},
    "exposure": {
        "data": "insurance",
        "likelihood": "poisson",
        "outcome": {"y": "claims", "exposure": "holders"},
        "min_leaf": 8,
    },
    "cart-gini": STAGEC
    | {"likelihood": "gini", "outcome": "pgstat", "exclude": "pgtime"}
    | {"selection": "cp", "folds": "fold", "missing": "surrogate"},
    "cart-exp": STAGEC
    | {"likelihood": "exp", "outcome": {"time": "pgtime", "event": "pgstat"}, "selection": "1se"},
    "plugin-without-sweep": VETERAN
    | {"likelihood": CoxWithoutSweep, "split_on": ["celltype", "karno"]},
    "statsmodels": {
        "data": "birthwt",
        "likelihood": from_statsmodels(sm.Probit),
        "outcome": "low",
        "split_on": ["smoke", "ptl", "race"],
    },
    "strata-no-treatment": {
        "data": "veteran",
        "outcome": TIME_STATUS_OUTCOME,
        "strata": "celltype",
    },
    "strata-prognostic": VETERAN | {"strata": "celltype", "rule": "prognostic"},
    "strata-interaction": VETERAN | {"strata": "celltype", "split_on": ["celltype", "age"]},
    "strata-cv": VETERAN | {"strata": "celltype", "rule": "prognostic", "selection": "cv"},
}
TABLE_NAME_BY_FORMAT_VERSION = {1: "gbsg", 2: "stagec", 4: "untied", 5: "gbsg", 6: "gbsg"}


def list_fit_arguments():
    """Return the arguments of `fit` by case name. `data` names a reference table."""
    cases = dict(ARGUMENTS_BY_CASE)
    for (likelihood, model), rule in itertools.product(
        MODEL_BY_LIKELIHOOD.items(), ["prognostic", "interaction"]
    ):
        cases[f"{likelihood}-{rule}"] = model | {"likelihood": likelihood, "rule": rule}
    for statistic, rule in itertools.product(
        ["lrt", "wald", "coef", "score"], ["prognostic", "interaction", "joint"]
    ):
        arguments = {"statistic": statistic, "rule": rule, "seed": 3}
        cases[f"statistic-{statistic}-{rule}"] = GBSG | SMALL_SEARCH | arguments
    for (selection, options), seed in itertools.product(OPTIONS_BY_SELECTION.items(), [1, 2]):
        model = GBSG | {"rule": "joint"} if seed == 1 else WAGES | {"likelihood": "gaussian"}
        cases[f"selection-{selection}-{seed}"] = model | options | {"selection": selection}
        cases[f"selection-{selection}-{seed}"]["seed"] = seed
    return cases


def collect_tree_tables(tree, data, prediction_kinds, has_treatment):
    """Return the tables and predictions of `tree`, for each of `prediction_kinds`."""
    tables = {name: getattr(tree, name)() for name in ["leaves", "effects", "pruning_path"]}
    tables["splits"] = tree.splits(grown=True)
    tables["leaf_sizes"] = tree.apply(data).value_counts().sort_index()
    rows = data.iloc[:: len(data) // PREDICTED_ROW_COUNT]
    for kind in ["linear", *prediction_kinds]:
        times = None
        if kind in ("survival", "rmst"):
            times = data.filter(regex="time$|exit").iloc[:, 0].quantile([0.25, 0.5]).tolist()
        tables[f"predict_{kind}"] = tree.predict(rows, kind, times=times, per_arm=has_treatment)
    return tables


def compute_fit_tables(arguments):
    """Fit a tree with `arguments`, and return its tables by name."""
    data = load_reference_table(arguments["data"])
    likelihood = arguments.get("likelihood", "cox")
    tree = liketree.fit(**{"max_splits": 3} | arguments | {"data": data})
    tables = collect_tree_tables(
        tree, data, PREDICTION_KINDS.get(likelihood, []), "treatment" in arguments
    )
    tables["unpruned_effects"] = tree.prune(alpha=0).effects()
    if likelihood == "cox":
        tables |= {"assumptions": tree.assumptions(), "curves": tree.curves().iloc[::40]}
    if arguments.get("selection") in ("cp", "1se"):
        tables["cp_table"] = tree.cp_table()
    if arguments.get("missing") == "surrogate":
        tables["surrogates"] = tree.surrogates()
    return tables


def compute_saved_tree_tables(version):
    """Load the reference tree saved in format `version`, and return its tables by name."""
    tree = liketree.load(REFERENCE_DIRECTORY / f"format-{version}.json")
    if version == 3:  # fitted to a genotype file, so its rows need a marker and a component
        data = pd.DataFrame({"age": np.linspace(-2, 2, 16), "PC1": np.linspace(0.1, -0.1, 16)})
        data = data.assign(v3=["C/C", "T/C", "T/T", None] * 4)
    else:
        data = load_reference_table(TABLE_NAME_BY_FORMAT_VERSION[version])
    has_curves = version in (1, 6)
    kinds = PREDICTION_KINDS["cox"] if has_curves else ["risk"]
    kinds = PREDICTION_KINDS["gini"] if version == 2 else kinds
    tables = collect_tree_tables(tree, data, kinds, has_treatment=version not in (2, 4))
    tables |= {"importance": tree.importance(), "rules": tree.rules()}
    tables["root_leaves"] = tree.prune(n_splits=0).leaves()
    if version == 2:
        tables |= {"cp_table": tree.cp_table(), "surrogates": tree.surrogates()}
    if has_curves:
        tables["curves"] = tree.curves()
    if version >= 4:
        tables["assumptions"] = tree.assumptions()
    return tables


def compute_analysis_tables():
    """Return results of the functions other than `fit`, on one trial."""
    gbsg = load_reference_table("gbsg")
    model = GBSG | {"data": gbsg}
    tree = liketree.fit(**model, **SMALL_SEARCH, selection="none", max_splits=2)
    covariates = ["age", "size", "nodes", "pgr", "hormon"]
    return {
        "scan": liketree.scan(**model),
        "scan_fair": liketree.scan(**model, ranking="fair"),
        "screen": liketree.screen(gbsg, outcome=GBSG_OUTCOME, id="pid"),
        "regress": liketree.regress(gbsg, "cox", GBSG_OUTCOME, covariates),
        "lasso": liketree.regress(gbsg, "cox", GBSG_OUTCOME, covariates, penalty="lasso", folds=3),
        "benefit": tree.benefit(times=1000),
        "competitors": tree.competitors(),
        "simulate": liketree.simulate("interaction", 5, n=200, n_jobs=1).drop(columns="seconds"),
    }


def compute_marker_tables():
    """Return a tree's results on genotype columns, derived from a real trial's variables."""
    data = load_reference_table("gbsg")
    genotypes = np.array(["A/A", "A/G", "G/G"])
    markers = {f"m_{name}": genotypes[data[name] % 3] for name in ["size", "pgr", "er", "age"]}
    data = data.assign(**markers, m_grade=genotypes[data.grade - 1])
    arguments = {"markers": [*markers, "m_grade"], "split_on": [], "ancestry_pcs": 1}
    tree = liketree.fit(data, outcome=GBSG_OUTCOME, **arguments, max_splits=2)
    return {"splits": tree.splits(grown=True), "leaves": tree.leaves(), "effects": tree.effects()}


CASES = {
    **{
        name: partial(compute_fit_tables, arguments)
        for name, arguments in list_fit_arguments().items()
    },
    **{f"format-{version}": partial(compute_saved_tree_tables, version) for version in range(1, 7)},
    "analyses": compute_analysis_tables,
    "markers": compute_marker_tables,
}


def compute_snapshot(name):
    """Return the case's results as JSON data, with a list of values for each "table.column"."""
    with warnings.catch_warnings(action="ignore", category=liketree.DataNotice):
        tables = CASES[name]()
    return {
        f"{table_name}.{column}": [to_json_value(value) for value in values.tolist()]
        for table_name, table in tables.items()
        for column, values in pd.DataFrame(table).items()
    }


def to_json_value(value):
    """Convert a table value to a JSON scalar, rounding floats to 9 significant digits."""
    if isinstance(value, list | tuple):
        return json.dumps(value)
    if pd.isna(value):
        return None
    if isinstance(value, float):
        return float(f"{value:.9g}") if np.isfinite(value) else str(value)
    return value


def record_snapshots(name_pattern):
    """Overwrite the snapshot files of the cases whose names match `name_pattern`."""
    for name in filter(re.compile(name_pattern).search, CASES):
        items = compute_snapshot(name).items()
        lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(values)}" for key, values in items)
        (SNAPSHOT_DIRECTORY / f"{name}.json").write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


if __name__ == "__main__":
    record_snapshots(sys.argv[1])
