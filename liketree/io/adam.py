"""The rules of the CDISC ADaM standard for time-to-event tables, whose outcome column is AVAL."""

import re
from collections.abc import Iterable

import pandas as pd

from liketree.config import FitConfig
from liketree.errors import InputError, format_value_list

_OUTCOME_COLUMN_PATTERN = re.compile(
    r"EVNTDESC|CNSDTDSC|CNSR|AVAL[CU]?|AVALCAT?\d|A(DT|DTM|DY|DTF|SEQ)|SRC(DOM|VAR|SEQ)"
    r"|PARAM(CD|N)?|AVISITN?|START(DT[MF]?|TMF)|DTH(FL|DT|DTC|DY|CAUS)|LSTALVDT"
    r"|TRT(EDT|DUR[DMY]?)|EO[ST](STT|DT)|DC[ST]REASP?"
)
_ARM_COLUMN_PATTERN = re.compile(r"TRT(\d\d)?[PA]N?|(ACT)?ARM(CD)?")


def find_non_baseline_columns(config: FitConfig, names: Iterable[str]) -> dict[str, str]:
    """Return the reason for each of `names` that describes the outcome or repeats the treatment."""
    if not _is_adam_outcome(config):
        return {}
    has_standard_treatment = _ARM_COLUMN_PATTERN.fullmatch((config.treatment or "").upper())
    reasons = {}
    for name in names:
        if _OUTCOME_COLUMN_PATTERN.fullmatch(name.upper()):
            reasons[name] = "about the outcome"
        elif has_standard_treatment and _ARM_COLUMN_PATTERN.fullmatch(name.upper()):
            reasons[name] = "the treatment again"
    return reasons


def check_single_endpoint(table: pd.DataFrame, config: FitConfig) -> None:
    """Raise InputError if `table` has several endpoints, which would count patients twice."""
    if not _is_adam_outcome(config):
        return
    for name in table.columns:
        if name.upper() != "PARAMCD" or name in config.where or name in config.strata:
            continue
        if len(endpoints := table[name].dropna().unique().tolist()) > 1:
            raise InputError(
                f"The table holds several endpoints in {name!r}: {format_value_list(endpoints)}. "
                f"Choose one, as in where={{{name!r}: {endpoints[0]!r}}} or "
                f"--where {name}={endpoints[0]}."
            )


def _is_adam_outcome(config: FitConfig) -> bool:
    return any(name.upper() == "AVAL" for name in config.outcome.values())
