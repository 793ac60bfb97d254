"""Random degenerate tables give a valid result or an InputError, and no numerical warning."""

import json
from contextlib import suppress
from itertools import cycle

import numpy as np
import pandas as pd
import pytest

import liketree
from factories import OUTCOME_BY_LIKELIHOOD, SURVIVAL_OUTCOME, list_seeds, mark_slow_except

pytestmark = pytest.mark.filterwarnings("ignore::liketree.DataNotice")

REGRESSION_SEEDS = [768, 818, 862]
# These seeds give divergent coefficients under very large weights.
DIVERGENCE_SEEDS = [2099, 3355, 5863, 7972]
LIKELIHOOD_CASES = list(zip(range(240), cycle(OUTCOME_BY_LIKELIHOOD)))
LIKELIHOOD_REGRESSION_CASES = [
    (843, "negbin"),
    (2113, "negbin"),
    (2143, "negbin"),
    (1081, "binomial"),
    (2364, "multinomial"),
]


def make_degenerate_column(rng, row_count):
    """Draw a column that may be constant, missing, heavy-tailed, badly scaled or categorical."""
    generators = [
        lambda: np.zeros(row_count),
        lambda: np.full(row_count, np.nan),
        lambda: rng.normal(size=row_count) * 10.0 ** rng.integers(-30, 30),
        lambda: rng.standard_cauchy(row_count) ** 3,
        lambda: rng.integers(2, size=row_count),
        lambda: (np.arange(row_count) == 0).astype(int),
        lambda: rng.integers(15, size=row_count) + 1e12,
        lambda: rng.choice(list("abcdefghijklmn")[: rng.integers(1, 15)], row_count),
        lambda: pd.Categorical(rng.integers(13, size=row_count), range(15), ordered=True),
        lambda: rng.random(row_count) < 0.5,
    ]
    generate_values = generators[rng.choice(len(generators), p=[0.05, 0.01] + [0.1175] * 8)]
    column = pd.Series(generate_values())
    return column.mask(rng.random(row_count) < 0.2) if rng.random() < 0.2 else column


def make_degenerate_design(seed):
    """Return a degenerate table, model arguments for it, and selection arguments."""
    rng = np.random.default_rng(seed)
    row_count = int(rng.choice([1, 2, 5, 12, 30, 60, 150]))

    def draw_option(*options):
        return options[rng.integers(len(options))]

    column_names = ["a", "b", "c", "z1", "z2"]
    table = pd.DataFrame({name: make_degenerate_column(rng, row_count) for name in column_names})
    time = draw_option(
        np.ones(row_count),
        rng.integers(3, size=row_count),
        rng.exponential(size=row_count),
        np.arange(row_count) + 1.0,
    )
    table = table.assign(
        time=time * draw_option(1, 1e-12, 1e12),
        event=rng.random(row_count) < draw_option(0.1, 0.7, 1),
        arm=rng.integers(draw_option(2, 4), size=row_count),
        stratum=rng.integers(draw_option(2, 15), size=row_count),
        w=rng.integers(draw_option(1, 0), 4, size=row_count) * draw_option(1, 1, 1e-3, 1e5),
        entry=lambda columns: columns.time * rng.random(row_count),
        rank=-time,
    )
    arguments = {
        "treatment": draw_option("arm", "arm", None),
        "adjust": draw_option([], ["z1"], ["z1", "z2"], ["rank"]),
        "split_on": ["a", "b", "c", *draw_option([], ["rank"])],
        "weights": draw_option(None, None, "w"),
        "min_leaf": draw_option(1, 3, 20),
        "statistic": draw_option("lrt", "lrt", "wald", "coef", "score"),
    }
    arguments["rule"] = draw_option(None, "joint", "prognostic") if arguments["treatment"] else None
    cox_arguments = {
        "outcome": SURVIVAL_OUTCOME | draw_option({}, {}, {"entry": "entry"}),
        "min_events": draw_option(0, 1, 5),
        "strata": draw_option(None, None, "stratum"),
    }
    gaussian_arguments = {"likelihood": "gaussian", "outcome": "time"}
    arguments |= draw_option(cox_arguments, cox_arguments, gaussian_arguments)
    selection_arguments = draw_option(
        {"level": 0.3},
        {"selection": "cv"},
        {"selection": "test"},
        {"selection": "bootstrap", "resamples": 2},
    )
    return table, arguments, selection_arguments


def assert_valid_tree_or_input_error(table, arguments, selection_arguments, output_directory):
    try:
        tree = liketree.fit(table, **arguments, **selection_arguments, max_splits=3)
        tree = tree.prune(n_splits=3)
    except liketree.InputError:
        return
    splits = tree.splits()
    effects = tree.effects()
    assert (np.isfinite(splits.statistic) & (splits.statistic > 0)).all()
    assert (np.isfinite(effects.coef) == effects.estimable).all()
    assert len(tree.leaves()) == len(splits) + 1
    assert set(tree.apply(table)) == set(tree.leaves().node)
    assert not (liketree.scan(table, **arguments).lrt < 0).any()
    tree_path = output_directory / "tree.json"
    tree.save(tree_path)
    assert str(liketree.load(tree_path)) == str(tree)
    assert " nan" not in str(tree)
    pooled_model = json.loads(tree_path.read_bytes())["tree"]["pooled"]
    if "likelihood" in arguments and pooled_model["coef"] is not None:
        training_rows = table[table.w > 0] if arguments["weights"] else table
        training_rows = training_rows.dropna(subset=arguments["adjust"])
        assert tree.predict(training_rows).notna().to_numpy().all()
        assert not np.isnan(tree.risk(training_rows))
    if selection_arguments.get("selection") == "1se":
        assert tree.cp_table().notna().all(axis=None)


@pytest.mark.parametrize("seed", [*list_seeds(150, 30), *REGRESSION_SEEDS, *DIVERGENCE_SEEDS])
def test_fit_returns_valid_tree_or_raises_input_error(seed, tmp_path):
    assert_valid_tree_or_input_error(*make_degenerate_design(seed), tmp_path)


@pytest.mark.parametrize(
    ("seed", "likelihood"),
    [*mark_slow_except(LIKELIHOOD_CASES, LIKELIHOOD_CASES[:48]), *LIKELIHOOD_REGRESSION_CASES],
)
def test_fit_returns_valid_tree_or_raises_for_every_likelihood(seed, likelihood, tmp_path):
    table, arguments, selection_arguments = make_degenerate_design(seed)
    rng = np.random.default_rng(seed)
    rank = table.time.rank(method="dense")
    table = table.assign(
        y=table.time,
        response=table.event,
        visits=rng.poisson(rng.choice([0.1, 3, 1e6]) * rank / rank.max()),
        years=rng.lognormal(0, rng.choice([0, 1, 5]), len(table)),
        stage=rank % rng.integers(2, 5),
        time=table.time + table.time.max() * rng.choice([1e-9, 1]),
    )
    arguments.pop("strata", None)
    arguments.pop("min_events", None)
    arguments |= {"likelihood": likelihood, "outcome": OUTCOME_BY_LIKELIHOOD[likelihood]}
    arguments["missing"] = rng.choice(["side", "surrogate"])
    selections = [selection_arguments, {"selection": "1se", "folds": 3}, {"selection": "cp"}]
    assert_valid_tree_or_input_error(table, arguments, selections[seed % 3], tmp_path)


@pytest.mark.parametrize("seed", list_seeds(120, 24))
def test_screen_and_penalized_regression_return_finite_values_or_raise(seed):
    table, design_arguments, _ = make_degenerate_design(seed)
    likelihood, options = [
        ("cox", {}),
        ("weighted_cox", {"truncate": 0.7}),
        ("concordance", {}),
        ("concordance", {"npar": True}),
    ][seed % 4]
    penalty = ["lasso", "ridge", "elastic_net"][seed % 3]
    covariates = design_arguments["adjust"]
    arguments = {
        "outcome": SURVIVAL_OUTCOME,
        "weights": design_arguments["weights"],
        "options": options,
    }
    with suppress(liketree.InputError):
        screen = liketree.screen(table, likelihood, adjust=covariates, **arguments)
        assert screen[screen.note != ""].coef.isna().all()
        estimates = screen.loc[screen.note == "", ["coef", "se", "p_value", "lrt_p_value", "fdr"]]
        assert np.isfinite(estimates).all(axis=None)
        assert (estimates.se > 0).all()
        covariates = [*covariates, *screen.variable]
        model = liketree.regress(
            table, likelihood, covariates=covariates, penalty=penalty, **arguments
        )
        assert np.isfinite(model.coef).all()


@pytest.mark.parametrize("seed", mark_slow_except(range(300, 380), range(300, 316)))
def test_inference_and_outputs_are_valid_or_raise_input_error(seed, tmp_path):
    table, arguments, _ = make_degenerate_design(seed)
    arguments |= {"statistic": "lrt", "selection": "none", "max_splits": 2}
    arguments |= [{"ranking": "fair"}, {"honest": 0.5}, {}][seed % 3]
    try:
        tree = liketree.fit(table, **arguments)
    except liketree.InputError:
        return
    effects = tree.effects().query("estimable")
    assert ((effects.lower <= effects.estimate) & (effects.estimate <= effects.upper)).all()
    assert tree.stability(2).trees.share.sum() == 1
    with suppress(liketree.InputError):
        is_gaussian = arguments.get("likelihood") == "gaussian"
        absolute_effects = tree.benefit(None if is_gaussian else table.time.median())
        assert not (absolute_effects.lower > absolute_effects.upper).any()
    tree.render(tmp_path / "tree.tex")
    if seed % 8 == 0:
        tree.render(tmp_path / "tree.html")
    elif seed % 8 == 1:
        del arguments["statistic"]
        comparison = liketree.compare(table, **arguments, holdout=2)
        assert comparison.agreement().notna().all(axis=None)
        assert comparison.plot().as_bytes("svg")
