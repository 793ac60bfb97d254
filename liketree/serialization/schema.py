"""The JSON layout of a saved tree in the current format version, as docs/saved-format.md gives it.

This module imports nothing from liketree, so no refactoring can change the format. Every key is
required and no other key is accepted. A change needs a new `FORMAT_VERSION` and a migration.
An attribute has the name of the field that it stores, and `field(name=…)` gives its key.
"""

from typing import Any, Literal

from msgspec import Struct, field

FORMAT_VERSION = 6

type Level = bool | int | float | str
type Side = Literal["left", "right"]


class Record(Struct, forbid_unknown_fields=True):
    """A JSON object with a fixed set of keys."""


class Tree(Record):
    """The value of the document's key `tree`. Integer keys are node numbers."""

    settings: Settings
    stopping_criteria: StoppingCriteria = field(name="limits")
    selection: Selection
    encoder: Encoding = field(name="encoding")
    exclusion_summary: ExclusionSummary = field(name="accounts")
    checksum: str
    unpruned_splits: list[Split] = field(name="grown")
    nodes: dict[int, Node]
    retained_nodes: list[int] = field(name="kept")
    penalized_goodness: list[float] | None = field(name="merit")
    pooled_model: PooledModel | None = field(name="pooled")
    failed_fit_count: int = field(name="n_failed_fits")
    no_split_reason: str | None = field(name="why_ungrown")
    is_manually_pruned: bool = field(name="pruned_by_hand")
    cp_table: list[CpRow] | None
    diagnostics: dict[int, Diagnostic | None] = field(name="checks")
    selection_thresholds: dict[int, SelectionThreshold] = field(name="hurdles")
    integer_levels: dict[str, list[float]] = field(name="codes")
    labels: Labels
    versions: dict[str, str]
    value_labels: dict[str, dict[str, Level]]


class Settings(Record):
    """The likelihood and the search parameters."""

    name: str = field(name="likelihood")
    is_entry_point: bool = field(name="by_name")
    options: dict[str, Any]
    effect_name: str
    effect_scale: str
    predictions: tuple[str, ...]
    roles: ColumnRoles
    rule: str
    statistic: str
    min_leaf: int
    min_events: int
    seed: int
    missing: str
    screen_top: int | None
    probability_name: str | None
    ranking: str


class ColumnRoles(Record):
    """The columns that each argument of `fit` named."""

    outcome: dict[str, str]
    treatment: str | None
    reference: Level | None
    adjust: tuple[str, ...]
    split_on: tuple[str, ...] | None
    exclude: tuple[str, ...]
    categorical: tuple[str, ...]
    strata: tuple[str, ...]
    weights: str | None
    id: str | None
    event_value: tuple[Level, ...] = field(name="event_values")
    fold_column: str | None = field(name="folds")
    genetics: GenotypeOptions | None
    where: dict[str, tuple[Level, ...]]


class GenotypeOptions(Record):
    """The coding and filtering of variants."""

    markers: tuple[str, ...]
    coding: str | None
    min_maf: float
    min_call_rate: float
    ancestry_pcs: int


class StoppingCriteria(Record):
    """The limits on tree growth. None is no limit."""

    max_splits: int | None
    max_depth: int | None
    min_split: int | None


class Selection(Record):
    """The subtree selection method. Parameters of other methods are None."""

    selection: str = field(name="method")
    level: float | None
    penalty: float | None
    folds: int | None
    resamples: int | None
    test_fraction: float | None = field(name="test_share")
    cp: float | None
    honest: float | None


class Encoding(Record):
    """The levels of the covariates, the treatment, the strata and the outcome's classes."""

    covariates: tuple[Term, ...] = field(name="adjusters")
    treatment: Term | None
    strata: tuple[Term, ...]
    stratum_levels: tuple[tuple[int, ...], ...] = field(name="cells")
    classes: tuple[Level, ...]


class Term(Record):
    """One model column. `levels` is None if it is numeric."""

    name: str
    levels: tuple[Level, ...] | None


class ExclusionSummary(Record):
    """The counts of rows and variables used, and the reasons for excluding the others."""

    row_count: int = field(name="n_used")
    excluded_row_counts: dict[str, int] = field(name="left_out")
    variable_count: int = field(name="n_variables")
    excluded_columns: dict[str, str] = field(name="not_searched")
    external_summary: VariantSummary | None = field(name="genetic")


class VariantSummary(Record):
    """The counts of variants used and excluded, and of genotyped samples without a row."""

    variable_count: int = field(name="n_variables")
    excluded_variant_counts: dict[str, int] = field(name="left_out")
    unused_sample_count: int = field(name="n_unused_samples")


class Split(Record):
    """A node's routing rule and its statistics."""

    node: int
    variable: str
    kind: Literal["numeric", "ordered", "categorical"]
    default_child: Side = field(name="larger")
    missing_child: Side | None = field(name="missing")
    splits_on_missingness: bool = field(name="only_missing")
    threshold: float | None
    display_threshold: float | None = field(name="short_threshold")
    left_levels: tuple[Level, ...]
    right_levels: tuple[Level, ...]
    ordered_levels: tuple[Level, ...] = field(name="order")
    statistic: float
    selection_statistic: float = field(name="strength")
    df: float
    candidate_count: int = field(name="n_candidates")
    p_value: float | None
    risk_reduction_fraction: float | None = field(name="gain")
    surrogates: tuple[Surrogate, ...]
    definition: Allele | None = field(name="counts")


class Surrogate(Record):
    """A split that routes the rows for which the primary split has no rule."""

    split: Split
    is_reversed: bool = field(name="flipped")
    agreement: float
    adjusted_agreement: float = field(name="adjusted")


class Allele(Record):
    """The allele whose copies a variant's split counts."""

    variant: str
    allele: str
    other: str | None


class Node(Record):
    """A node's summaries, overall and by arm, and its treatment effects."""

    overall: Group = field(name="everyone")
    arms: list[Group]
    effects: list[Effect]


class Group(Record):
    """The row count and outcome summary of a node, or of one arm in a node."""

    row_count: int = field(name="n")
    summary: Summary


class Summary(Record):
    """The result of a likelihood's `summarize` hook."""

    values: dict[str, int | float | str | None]
    steps: Steps | None
    box: Box | None
    bars: Bars | None
    point: Point | None


class Steps(Record):
    """A step function with confidence limits, such as a survival curve."""

    label: str
    start: float
    x: list[float]
    y: list[float]
    lower: list[float | None]
    upper: list[float | None]
    at_risk: list[float]
    marked: list[bool]


class Box(Record):
    """The percentiles of a box plot."""

    low: float
    first_quartile: float
    median: float
    third_quartile: float
    high: float


class Bars(Record):
    """The proportions of a bar chart."""

    label: str
    names: list[str]
    shares: list[float]


class Point(Record):
    """An estimate with its confidence limits."""

    label: str
    estimate: float
    lower: float
    upper: float


class Effect(Record):
    """A contrast on the coefficient scale. The numbers are None if it is not estimable."""

    contrast: str
    coef: float | None
    se: float | None
    half_width: float | None = field(name="margin")
    correction: str
    corrected_interval: tuple[float, float, float] | None = field(name="corrected")


class PooledModel(Record):
    """The model of all leaves that predicts. The keys of `model` belong to the likelihood."""

    leaf_effects: dict[int, list[Effect]]
    coef: list[Any] | None
    model: dict[str, Any]
    row_shape: tuple[int, ...]


class CpRow(Record):
    """One subtree of the cost-complexity path."""

    cp: float
    n_splits: int
    rel_error: float
    xerror: float | None
    xstd: float | None


class Diagnostic(Record):
    """The tests of one model's assumption."""

    assumption: str
    hint: str = field(name="remedy")
    tests: list[TermTest]


class TermTest(Record):
    """The chi-square test of an assumption for one term."""

    term: str
    statistic: float
    df: int


class SelectionThreshold(Record):
    """The observed statistic and the critical value of a split."""

    statistic: float
    critical_value: float = field(name="least")
    df: float


class Labels(Record):
    """The display names, units and level names, by column."""

    names: dict[str, str]
    units: dict[str, str]
    levels: dict[str, dict[str, str]]
