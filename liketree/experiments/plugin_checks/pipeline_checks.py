"""Plugin checks that start from the outcome table, and so exercise the fitting pipeline.

The messages have the same form as those of the module `checks`.
"""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from liketree.api.fit import fit
from liketree.api.tree import load
from liketree.config import FitConfig
from liketree.errors import InputError
from liketree.experiments.plugin_checks.fixture import (
    PluginFixture,
    RandomStream,
    create_stream_rng,
)
from liketree.parallel.executor import Executor
from liketree.pipeline.encoding import encode_training_table


def check_optional_roles(
    table: pd.DataFrame, config: FitConfig, fixture: PluginFixture
) -> Iterator[str]:
    """Check that supplying each optional outcome role changes the log-likelihood."""
    empty_design = fixture.design[:, :0]
    for role in fixture.likelihood.optional_roles:
        role_config = replace(config, outcome={**config.outcome, role: role})
        dataset = encode_training_table(table, role_config, fixture.likelihood, Executor()).dataset
        loglik_with_role = fixture.fit_design(empty_design, dataset).loglik
        if math.isclose(loglik_with_role, fixture.fit_design(empty_design).loglik):
            yield (
                f"accepts the role {role!r} but ignores it: use the role, or remove it from "
                "`optional_outcome`"
            )


def check_tree(table: pd.DataFrame, config: FitConfig, fixture: PluginFixture) -> Iterator[str]:
    """Check that a small tree can be fitted, summarized, saved, loaded and used for prediction."""
    likelihood = fixture.sweep_likelihood
    rng = create_stream_rng(RandomStream.TREE)
    # The angle brackets prevent a collision with the name of an outcome column.
    binary_columns = {name: rng.integers(2, size=len(table)) for name in ("<arm>", "<split>")}
    table = table[list(config.outcome.values())].assign(**binary_columns)
    tree = fit(
        table,
        likelihood,
        config.outcome,
        treatment="<arm>",
        event_value=config.event_value or None,
        selection="none",
        min_leaf=1,
        min_events=0,
        n_jobs=1,
    )
    with tempfile.TemporaryDirectory() as directory:
        tree_path = Path(directory) / "tree.json"
        tree.save(tree_path)
        tree = load(tree_path, likelihood=likelihood)
    if likelihood.predictions:
        try:
            predictions = tree.predict(table)
        except InputError:
            if not likelihood.accepts_argument("predict", "times"):
                raise
            median_time = float(np.median(fixture.dataset.outcome["time"]))
            predictions = tree.predict(table, times=median_time)
        if predictions.isna().to_numpy().any():
            yield "predicted NaN for rows without missing values"
    if likelihood.has_hook("risk") and not math.isfinite(tree.risk(table)):
        yield "returned a non-finite risk for the training rows"
