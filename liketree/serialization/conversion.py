"""Conversion between a `TreeResult` and the records of the saved format.

Every field is passed by keyword in both directions. A field that only one side has therefore
raises a TypeError, and is never dropped or replaced by a default.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from typing import Any

import msgspec

from liketree.config import FitConfig
from liketree.data.encoder import Encoder, Term
from liketree.data.labels import Labels
from liketree.data.row_filter import ExclusionSummary
from liketree.genetics.sample_join import VariantFilterSummary
from liketree.genetics.variables import CountedAllele
from liketree.inference.contrasts import Contrast, Effect
from liketree.inference.diagnostics import ModelDiagnostics, TermTest
from liketree.inference.node_summaries import GroupSummary, NodeSummary
from liketree.inference.pooled_model import PooledModel
from liketree.inference.selection_thresholds import SelectionThreshold
from liketree.levels import Level
from liketree.likelihood.results import Bars, Box, Point, Steps, Summary
from liketree.result import LikelihoodInfo, TreeResult
from liketree.selection.base import CpRow
from liketree.serialization import schema
from liketree.tree.split import Split, Surrogate
from liketree.tree.structure import TreeStructure

RECORD_BY_CLASS: dict[type, type[schema.Record]] = {
    Encoder: schema.Encoding,
    Term: schema.Term,
    ExclusionSummary: schema.ExclusionSummary,
    VariantFilterSummary: schema.VariantSummary,
    Split: schema.Split,
    Surrogate: schema.Surrogate,
    CountedAllele: schema.Allele,
    NodeSummary: schema.Node,
    GroupSummary: schema.Group,
    Summary: schema.Summary,
    Steps: schema.Steps,
    Box: schema.Box,
    Bars: schema.Bars,
    Point: schema.Point,
    Effect: schema.Effect,
    PooledModel: schema.PooledModel,
    CpRow: schema.CpRow,
    ModelDiagnostics: schema.Diagnostic,
    TermTest: schema.TermTest,
    SelectionThreshold: schema.SelectionThreshold,
    Labels: schema.Labels,
}
_NO_GENOTYPE_OPTIONS = schema.GenotypeOptions((), None, 0.0, 0.0, 0)
_LEAF_CONTRAST_PATTERN = re.compile(r"node (\d+) vs node (\d+)(?:, (.*))?", re.DOTALL)


def to_record(result: TreeResult) -> schema.Tree:
    """Return `result`, which must have the inference of every grown node, in the saved layout."""
    values = _get_dataclass_values(result)
    del values["node_sizes"], values["is_corrected"]  # they follow from the nodes and thresholds
    config_records = _to_config_records(values.pop("config"), values.pop("likelihood"))
    values["unpruned_splits"] = list(values.pop("unpruned").splits)
    for name in ("nodes", "diagnostics", "selection_thresholds"):
        values[name] = dict(sorted(values[name].items()))
    builders: dict[type, Callable[..., Any]] = {**RECORD_BY_CLASS, Effect: _create_effect_record}
    return schema.Tree(**config_records, **_convert_value(values, builders, _get_dataclass_values))


def from_record(tree: schema.Tree) -> TreeResult:
    """Return the result that `tree` describes.

    Raises:
        ValueError: An effect's contrast names neither two of the tree's arms nor two leaves.
    """
    values = msgspec.structs.asdict(tree)
    config, likelihood = _from_config_records(
        values.pop("settings"), values.pop("stopping_criteria"), values.pop("selection")
    )
    treatment = tree.encoder.treatment
    builders: dict[type, Callable[..., Any]] = {r: cls for cls, r in RECORD_BY_CLASS.items()}
    builders[schema.Effect] = partial(
        _create_effect, None if treatment is None else treatment.levels
    )
    values = _convert_value(values, builders, msgspec.structs.asdict)
    return TreeResult(
        config=config,
        likelihood=likelihood,
        unpruned=TreeStructure(tuple(values.pop("unpruned_splits"))),
        node_sizes={node: summary.overall.row_count for node, summary in tree.nodes.items()},
        is_corrected=bool(tree.selection_thresholds),
        **values,
    )


def _to_config_records(config: FitConfig, likelihood: LikelihoodInfo) -> dict[str, Any]:
    """Distribute the parameters over the nested records that store them."""
    values = _get_dataclass_values(config) | _get_dataclass_values(likelihood)
    del values["has_genotype_file"]  # it follows from genotype options without markers

    def pop_record(record_type: type[schema.Record], **children: Any) -> Any:
        names = [name for name in record_type.__struct_fields__ if name not in children]
        return record_type(**{name: values.pop(name) for name in names}, **children)

    genetics = pop_record(schema.GenotypeOptions)
    roles = pop_record(schema.ColumnRoles, genetics=genetics if config.uses_genotypes else None)
    records = {
        "settings": pop_record(schema.Settings, roles=roles),
        "stopping_criteria": pop_record(schema.StoppingCriteria),
        "selection": pop_record(schema.Selection),
    }
    if values:
        raise TypeError(f"The saved format has no key for the parameters {sorted(values)}.")
    return records


def _from_config_records(
    settings: schema.Settings,
    stopping_criteria: schema.StoppingCriteria,
    selection: schema.Selection,
) -> tuple[FitConfig, LikelihoodInfo]:
    genetics, values = settings.roles.genetics, dict[str, Any]()
    genotype_options = genetics or _NO_GENOTYPE_OPTIONS
    for record in (settings, settings.roles, genotype_options, stopping_criteria, selection):
        values |= msgspec.structs.asdict(record)
    del values["roles"], values["genetics"]
    likelihood = LikelihoodInfo(**{f.name: values.pop(f.name) for f in fields(LikelihoodInfo)})
    has_genotype_file = genetics is not None and not genetics.markers
    return FitConfig(**values, has_genotype_file=has_genotype_file), likelihood


def _create_effect_record(contrast: Contrast, **values: Any) -> schema.Effect:
    return schema.Effect(contrast=contrast.label, **values)


def _create_effect(arms: tuple[Level, ...] | None, contrast: str, **values: Any) -> Effect:
    return Effect(contrast=_parse_contrast(arms, contrast), **values)


def _parse_contrast(arms: tuple[Level, ...] | None, label: str) -> Contrast:
    """Return the contrast whose `label` the saved format stores."""
    if not arms and (match := _LEAF_CONTRAST_PATTERN.fullmatch(label)):
        return Contrast(int(match[1]), int(match[2]), True, match[3])
    for contrast in [Contrast(arm, arms[0]) for arm in arms[1:]] if arms else []:
        if label == contrast.label:
            return contrast
        if label.startswith(prefix := f"{contrast.label}, "):
            return Contrast(contrast.group, contrast.reference, equation=label.removeprefix(prefix))
    raise ValueError(f"its contrast {label!r} does not match its arms or leaves")


def _get_dataclass_values(instance: Any) -> dict[str, Any]:
    """Return the fields of `instance` that its class in `RECORD_BY_CLASS`, if any, declares."""
    base = next((cls for cls in type(instance).__mro__ if cls in RECORD_BY_CLASS), instance)
    return {field.name: getattr(instance, field.name) for field in fields(base)}


def _convert_value(
    value: Any,
    builders: Mapping[type, Callable[..., Any]],
    get_values: Callable[[Any], dict[str, Any]],
) -> Any:
    """Rebuild each instance of a key of `builders` within `value` from its converted fields."""

    def find_builder(item: Any) -> Callable[..., Any] | None:
        return next((builders[cls] for cls in type(item).__mro__ if cls in builders), None)

    def convert_item(item: Any) -> Any:
        if item is None or isinstance(item, (str, int, float)):
            return item
        if build := find_builder(item):
            return build(**{name: convert_item(child) for name, child in get_values(item).items()})
        if isinstance(item, Mapping):
            return {key: convert_item(child) for key, child in item.items()}
        # Sequences are homogeneous, so the first item decides. A curve can have millions.
        if isinstance(item, list | tuple) and item and find_builder(item[0]):
            return type(item)(map(convert_item, item))
        return item

    return convert_item(value)
