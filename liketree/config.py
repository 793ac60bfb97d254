"""Every parameter of `fit`, declared once with its default, its constraint and its help text.

The command line's options derive from these declarations, and tests/test_config.py checks the
public signatures and the saved format against them.
"""

import numbers
import sys
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from liketree import validation
from liketree.errors import InputError
from liketree.levels import Level, to_python_scalar
from liketree.parameters import (
    Constraint,
    Parameter,
    accept_any,
    accept_choice,
    accept_integer,
    accept_nonnegative,
    declare_parameter,
)
from liketree.parameters import ParameterGroup as Group
from liketree.registry import SELECTORS, STATISTICS
from liketree.resource_limits import MAX_DESIGN_COLUMN_COUNT, MAX_REPLICATE_COUNT, MAX_THREAD_COUNT

RULES = ("prognostic", "interaction", "joint")
CODINGS = ("ordered", "dominant", "recessive")
MIN_SIGNIFICANCE_LEVEL = 1e-4
_MAX_ROW_COUNT = sys.maxsize // 4  # twice a child size must not overflow in compiled code


def _validate_level(name: str, value: Any) -> float:
    if validation.validate_fraction(name, value) < MIN_SIGNIFICANCE_LEVEL:
        raise InputError(
            f"{name} must be at least {MIN_SIGNIFICANCE_LEVEL}, not {value}: "
            "the test would need too many permutations."
        )
    return float(value)


def _validate_folds(name: str, value: Any) -> int | str | None:
    return value if isinstance(value, str) else validation.validate_optional_integer(name, value, 2)


def _validate_test(name: str, value: Any) -> Any:
    return validation.validate_fraction(name, value) if isinstance(value, numbers.Real) else value


def _validate_job_count(name: str, value: Any) -> int | None:
    if validation.is_number_in(value, -1):
        return None
    return validation.validate_optional_integer(name, value, 1, MAX_THREAD_COUNT)


def _as_absolute_path(name: str, value: Any) -> Path:
    return validation.as_path(name, value).absolute()  # workers start in other directories


_COLUMN = Constraint(validation.as_column_name, "text", "COLUMN").allow_none()
_COLUMNS = Constraint(validation.as_column_names, "list", "A,B")
_ARM = Constraint(lambda _name, value: to_python_scalar(value), "text", "ARM").allow_none()


@dataclass(frozen=True, kw_only=True)
class FitConfig:
    """The parameters that determine a fitted tree. It holds no data, and is saved with the tree.

    In a `FitJob` or a `TreeResult` the defaults that depend on other parameters are resolved, and
    the parameters of other selectors are None.
    """

    options: dict[str, Any] = declare_parameter(
        None,
        accept_any("NAME=VALUE", "pairs"),
        Group.LIKELIHOOD,
        "Option of the likelihood, such as ties=breslow.",
    )
    outcome: dict[str, str] = declare_parameter(
        None,
        accept_any("ROLE=COLUMN", "pairs"),
        Group.OUTCOME,
        "Column for an outcome role that has no option of its own.",
    )
    event_value: tuple[Level, ...] = declare_parameter(
        None,
        Constraint(validation.as_levels, "list", "A,B"),
        Group.OUTCOME,
        "Values that mark an event.  [default: 1, true or yes]",
    )

    treatment: str | None = declare_parameter(
        None, _COLUMN, Group.SPLIT_ROLES, "Column of treatment arms."
    )
    reference: Level | None = declare_parameter(
        None, _ARM, Group.SPLIT_ROLES, "Reference arm.  [default: the first in sorted order]"
    )
    split_on: tuple[str, ...] | None = declare_parameter(
        None,
        _COLUMNS.allow_none(),
        Group.SPLIT_ROLES,
        "Split variables.  [default: all columns without another role]",
    )

    adjust: tuple[str, ...] = declare_parameter(
        (), _COLUMNS, Group.TABLE, "Covariates that every model adjusts for."
    )
    exclude: tuple[str, ...] = declare_parameter(
        (), _COLUMNS, Group.TABLE, "Columns to exclude from the search."
    )
    categorical: tuple[str, ...] = declare_parameter(
        (), _COLUMNS, Group.TABLE, "Columns to treat as categorical even if they are numeric."
    )
    strata: tuple[str, ...] = declare_parameter(
        None, _COLUMNS, Group.TABLE, "Columns whose combinations each have a separate baseline."
    )
    weights: str | None = declare_parameter(
        None, _COLUMN, Group.TABLE, "Column of frequency weights."
    )
    id: str | None = declare_parameter(
        None, _COLUMN, Group.TABLE, "Column of row identifiers, which is never searched."
    )
    where: dict[str, tuple[Level, ...]] = declare_parameter(
        None,
        Constraint(validation.as_row_filter, "pairs", "COLUMN=A,B"),
        Group.TABLE,
        "Use only the rows in which the column has one of the values.",
    )
    markers: tuple[str, ...] = declare_parameter(
        (), _COLUMNS, Group.TABLE, "Columns of genotypes, such as A/G, to search as variants."
    )
    coding: str | None = declare_parameter(
        None,
        accept_choice(CODINGS).allow_none(),
        Group.TABLE,
        "Genetic model of a variant: {choices}.  [default: in trees, dominant for two alleles]",
    )
    min_maf: float = declare_parameter(
        0.0, accept_nonnegative(0.5), Group.TABLE, "Minimum minor allele frequency."
    )
    min_call_rate: float = declare_parameter(
        0.0, accept_nonnegative(1), Group.TABLE, "Minimum fraction of rows with a genotype call."
    )
    ancestry_pcs: int = declare_parameter(
        0,
        accept_integer(0, MAX_DESIGN_COLUMN_COUNT),
        Group.TABLE,
        "Number of principal components of ancestry to adjust for.",
    )

    rule: str = declare_parameter(
        None,
        accept_choice(RULES).allow_none(),
        Group.SEARCH,
        "Hypothesis that a split tests: {choices}.  [default: interaction with a treatment]",
    )
    statistic: str = declare_parameter(
        "lrt", accept_choice(STATISTICS), Group.SEARCH, "Split statistic: {choices}."
    )
    ranking: str = declare_parameter(
        "statistic",
        accept_choice(("statistic", "fair")),
        Group.SEARCH,
        "Rank variables by their statistic, or by their multiplicity-adjusted p-value (fair).",
    )
    min_leaf: int = declare_parameter(
        20, accept_integer(1, _MAX_ROW_COUNT), Group.SEARCH, "Minimum number of rows in a child."
    )
    min_events: int = declare_parameter(
        5, accept_integer(0, _MAX_ROW_COUNT), Group.SEARCH, "Minimum number of events in a child."
    )
    missing: str = declare_parameter(
        "side",
        accept_choice(("side", "surrogate")),
        Group.SEARCH,
        "Send missing values to the side with the higher statistic, or by surrogate splits.",
    )
    screen_top: int | None = declare_parameter(
        None,
        accept_integer(1).allow_none(),
        Group.SEARCH,
        "Search only this number of the most prognostic variables.",
    )
    seed: int = declare_parameter(
        0, accept_integer(0), Group.SEARCH, "Random seed for ties, folds and resampling."
    )

    selection: str = declare_parameter(
        "permutation", accept_choice(SELECTORS), Group.TREE, "Subtree selection method: {choices}."
    )
    honest: float | None = declare_parameter(
        None,
        Constraint(validation.validate_fraction, "float", "FRACTION").allow_none(),
        Group.TREE,
        "Fraction of the rows to reserve for estimating subgroup effects.",
    )
    max_splits: int | None = declare_parameter(
        10,
        Constraint(accept_integer(0).validate, "union", "N|none").allow_none(),
        Group.TREE,
        "Maximum number of splits to grow before selection.",
    )
    max_depth: int | None = declare_parameter(
        None, accept_integer(0).allow_none(), Group.TREE, "Maximum depth of a leaf."
    )
    min_split: int | None = declare_parameter(
        None,
        accept_integer(2).allow_none(),
        Group.TREE,
        "Minimum number of rows in a node that is searched.",
    )

    level: float | None = declare_parameter(
        0.05,
        Constraint(_validate_level, "float"),
        Group.SELECTOR,
        "Significance level of selection by permutation.",
    )
    penalty: float | None = declare_parameter(
        None,
        accept_nonnegative().allow_none(),
        Group.SELECTOR,
        "Penalty per split of selection by cv, test or bootstrap.  [default: 4 for 1 df]",
    )
    cp: float | None = declare_parameter(
        None,
        accept_nonnegative().allow_none(),
        Group.SELECTOR,
        "Complexity parameter of selection by cp or 1se.  [default: 0.01 for cp, 0 for 1se]",
    )
    folds: int | None = declare_parameter(
        None,
        Constraint(_validate_folds, "union", "N|COLUMN"),
        Group.SELECTOR,
        "Number or column of folds of selection by cv, 1se or cp.  [default: 5 for cv, 10 for 1se]",
    )
    resamples: int | None = declare_parameter(
        None,
        accept_integer(1, MAX_REPLICATE_COUNT).allow_none(),
        Group.SELECTOR,
        "Number of resamples of selection by bootstrap.  [default: 100]",
    )

    # These derive from `folds`, `test` and `genotypes`.
    fold_column: str | None
    test_fraction: float | None
    has_genotype_file: bool

    @property
    def model_columns(self) -> list[str]:
        """The columns in which a missing value excludes a row."""
        columns = [self.treatment, *self.adjust, *self.strata, self.weights, self.fold_column]
        return [*self.outcome.values(), *(name for name in columns if name is not None)]

    @property
    def uses_genotypes(self) -> bool:
        """Whether variants from a file or from marker columns are searched."""
        return self.has_genotype_file or bool(self.markers)

    @property
    def uses_surrogates(self) -> bool:
        """Whether rows with a missing split variable follow surrogates and are not scored."""
        return self.missing == "surrogate"

    @property
    def adjusts_for_multiplicity(self) -> bool:
        """Whether variables are ranked by their multiplicity-adjusted p-values."""
        return self.ranking == "fair"


@dataclass(frozen=True, kw_only=True)
class FitInputs:
    """The parameters that supply objects, files or resources. They are never saved."""

    likelihood: Any = declare_parameter(
        "cox", accept_any("NAME"), Group.LIKELIHOOD, "Likelihood that `liketree plugins` lists."
    )
    test: Any = declare_parameter(
        None,
        Constraint(_validate_test, "union", "FRACTION|FILE"),
        Group.SELECTOR,
        "Holdout fraction or test table of selection by test.  [default: 0.3]",
    )
    genotypes: Path | None = declare_parameter(
        None,
        Constraint(_as_absolute_path, "text", "FILE").allow_none(),
        Group.TABLE,
        "Genotype file (.bed, .pgen or VCF) whose samples the id column names.",
    )
    sheet: str | int | None = declare_parameter(
        None,
        accept_any("NAME"),
        Group.TABLE,
        "Worksheet to read from a workbook.  [default: the one that has the columns]",
    )
    encoding: str | None = declare_parameter(
        None,
        accept_any("NAME"),
        Group.TABLE,
        "Character encoding of the file.  [default: detected]",
    )
    n_jobs: int | None = declare_parameter(
        None,
        Constraint(_validate_job_count, "integer"),
        Group.EXECUTION,
        "Maximum number of CPU cores to use.  [default: all]",
    )
    progress: bool | None = declare_parameter(
        None,
        Constraint(validation.validate_flag, "flag").allow_none(),
        Group.EXECUTION,
        "Show a progress bar during long computations.  [default: in a terminal]",
    )


PARAMETERS: dict[str, Parameter] = {
    field.name: field.metadata["parameter"]
    for field in (*fields(FitConfig), *fields(FitInputs))
    if field.metadata
}
_DEFAULT_VALUES = {name: p.constraint.validate(name, p.default) for name, p in PARAMETERS.items()}


def validate_argument(name: str, value: Any) -> Any:
    """Return `value` as the parameter `name` normalizes it, or raise InputError."""
    return PARAMETERS[name].constraint.validate(name, value)


def validate_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return every parameter's normalized value, taking the default where `arguments` has none."""
    return _DEFAULT_VALUES | {name: validate_argument(name, arguments[name]) for name in arguments}


def create_config(values: Mapping[str, Any]) -> tuple[FitConfig, FitInputs]:
    """Split the result of `validate_arguments` into a config and its inputs.

    Raises:
        InputError: The genotype parameters contradict one another.
    """
    _validate_genotype_parameters(values)
    values = dict(values)
    inputs = FitInputs(**{field.name: values.pop(field.name) for field in fields(FitInputs)})
    # The number of folds in a fold column is known only once the column has been read.
    fold_column = values["folds"] if isinstance(values["folds"], str) else None
    if fold_column is not None:
        values["folds"] = None
    test_fraction = inputs.test if isinstance(inputs.test, float) else None
    config = FitConfig(
        **values,
        fold_column=fold_column,
        test_fraction=test_fraction,
        has_genotype_file=inputs.genotypes is not None,
    )
    return config, inputs if test_fraction is None else replace(inputs, test=None)


def _validate_genotype_parameters(values: Mapping[str, Any]) -> None:
    if values["genotypes"] is not None:
        if values["markers"]:
            raise InputError("Give genotypes or markers, not both.")
        if values["id"] is None:
            raise InputError("genotypes needs id, the column that names each row's sample.")
    elif not values["markers"]:
        for name in ("coding", "min_maf", "min_call_rate", "ancestry_pcs"):
            if values[name]:
                raise InputError(f"{name} applies to genotypes or markers, but there are none.")
