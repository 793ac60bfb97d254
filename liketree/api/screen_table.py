"""The table that `screen` returns."""

import numpy as np
import pandas as pd

from liketree.data.dataset import Dataset
from liketree.genetics.annotation import insert_counted_alleles, join_genomic_positions
from liketree.likelihood.adapter import Likelihood, build_probe_design
from liketree.model.fitted_model import FittedModel
from liketree.numerics import Array
from liketree.regression.false_discovery import compute_false_discovery_rates
from liketree.regression.univariable import NOTE_BY_CODE
from liketree.reporting.tables import build_interval_columns

RANKINGS = ("effect", "effect_per_sd", "p_value")
_MAX_DISCOVERY_FDR = 0.05


def build_screen_table(
    likelihood: Likelihood, dataset: Dataset, effects: Array, rank_by: str, top: int | None
) -> pd.DataFrame:
    """Return a row for each of the `top` records of `fit_univariable_models` in `effects`."""
    names = list(dataset.variables.names)
    names += [name for block in dataset.external_blocks for name in block.names]
    # The Wald p-value of a skewed or rare variable is occasionally far too small, and a screen
    # selects exactly those cases.
    conservative_p_values = np.fmax(effects["p_value"], effects["lrt_p_value"])
    fdr = compute_false_discovery_rates(conservative_p_values)
    order = _rank_variables(names, effects, conservative_p_values, rank_by)[:top]

    top_effects = effects[order]
    table = pd.DataFrame(
        {
            "variable": [names[index] for index in order.tolist()],
            **{name: top_effects[name] for name in ("coef", "se", "p_value", "lrt_p_value")},
            "fdr": fdr[order],
            **build_interval_columns(likelihood, top_effects["coef"], top_effects["margin"]),
            "n": top_effects["n"].astype(int),
            "sd": top_effects["sd"],
            "note": np.array(NOTE_BY_CODE)[top_effects["note"]],
        }
    )
    if equation_names := _find_equation_names(likelihood, dataset):
        table.insert(1, "equation", np.array(equation_names)[top_effects["equation"]])
    insert_counted_alleles(table, dataset)
    table.attrs |= {
        "rank_by": rank_by,
        "n_screened": len(effects),
        "n_discoveries": int((fdr <= _MAX_DISCOVERY_FDR).sum()),
    }
    return join_genomic_positions(table, dataset)


def _rank_variables(names: list[str], effects: Array, p_values: Array, rank_by: str) -> Array:
    """Return the indices that sort `effects` by `rank_by`, with NaN last and ties by name."""
    magnitudes = np.abs(effects["coef"])
    if rank_by == "effect_per_sd":
        magnitudes = magnitudes * effects["sd"]
    sort_keys = [-magnitudes / effects["se"], p_values] if rank_by == "p_value" else [-magnitudes]
    return np.lexsort([np.array(names), *sort_keys])


def _find_equation_names(likelihood: Likelihood, dataset: Dataset) -> list[str]:
    """Return the names of the model's equations, or an empty list if it has only one."""
    if likelihood.has_hook("fit_each"):
        return []
    # Only a fitted model has the names, and any column that is not constant gives one.
    alternating_column = build_probe_design(len(dataset))
    return FittedModel.fit_design(likelihood, dataset, alternating_column).equation_names
