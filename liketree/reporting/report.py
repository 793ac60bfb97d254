"""The HTML report of a tree: one self-contained page that runs no script."""

import math
import re
from dataclasses import dataclass, replace

import pandas as pd

from liketree.reporting import diagnostics, label_format, leaf_table, methods_text, summary_text
from liketree.reporting.conditions import format_labeled_candidate, format_labeled_edge
from liketree.reporting.figure_options import FigureOptions
from liketree.reporting.figures import selection, styles
from liketree.reporting.figures.canvas import TreeFigure
from liketree.reporting.html_rendering import render_template
from liketree.reporting.stability import Stability
from liketree.reporting.value_format import capitalize_first, format_number, format_p_value
from liketree.result import TreeResult

type TableRows = list[list[str]]  # the first row is the header


@dataclass(frozen=True)
class ReportSections:
    """The optional inputs of a report, which a `TreeResult` does not store."""

    competitors: pd.DataFrame | None = None
    benefit: pd.DataFrame | None = None
    stability: Stability | None = None


def render_report(
    result: TreeResult, style: str, options: FigureOptions, sections: ReportSections
) -> str:
    """Return the report's HTML, with the tree drawn in `style`."""
    custom_title = options.title if isinstance(options.title, str) else ""
    secondary_options = FigureOptions(options.width, options.font, title=False)
    tree_figures = _draw_trees(result, style, replace(options, title=False), secondary_options)
    pruning_figure = stability_figure = None
    if result.unpruned.splits:
        pruning_figure = _as_inline_svg(selection.create_pruning_figure(result, secondary_options))
    if sections.stability:
        figure = sections.stability.draw_figure(result.labels, secondary_options)
        stability_figure = _as_inline_svg(figure)
    benefit = sections.benefit
    diagnostics_summary = diagnostics.format_diagnostics(result)
    return render_template(
        "report.html",
        title=custom_title or label_format.format_labeled_title(result),
        findings=_format_findings(result),
        sample_size_rows=_build_sample_size_rows(result),
        search_notes=summary_text.format_fit_summary(result)[1:],
        leaf_rows=leaf_table.build_rows(result),
        leaf_notes=summary_text.format_footnotes(result),
        tree_figures=tree_figures,
        max_leaf_count=styles.MAX_LEAF_COUNT,
        benefit_tables=None if benefit is None else _build_benefit_tables(result, benefit),
        has_kaplan_meier=benefit is not None and _has_kaplan_meier(benefit),
        competitor_rows=_build_competitor_rows(result, sections.competitors),
        pruning_figure=pruning_figure,
        diagnostics_summary=diagnostics_summary,
        diagnostics_rows=_build_diagnostics_rows(result) if diagnostics_summary else [],
        stability_figure=stability_figure,
        methods_paragraph=methods_text.format_methods_paragraph(result),
        versions=[f"{package} {version}" for package, version in result.versions.items()],
        seed=result.config.seed,
    )


def _format_findings(result: TreeResult) -> list[str]:
    lines = summary_text.format_overall_effect(result) or summary_text.format_root_effects(result)
    if message := summary_text.format_no_split_message(result, is_labeled=True):
        return lines + message
    variables = dict.fromkeys(
        result.labels.get_display_name(split.variable) for split in result.splits.values()
    )
    leaf_count = len(result.leaves)
    return [*lines, f"The tree has {leaf_count} subgroups, defined by {', '.join(variables)}."]


def _build_sample_size_rows(result: TreeResult) -> TableRows:
    excluded_counts = result.exclusion_summary.excluded_row_counts
    counts = [("Used", result.exclusion_summary.row_count)]
    for arm, group in zip(result.encoder.arms, result.nodes[1].arms, strict=True):
        counts.append((f"Used, {label_format.format_arm_name(result, arm)}", group.row_count))
    counts += [(f"Excluded: {reason}", count) for reason, count in excluded_counts.items()]
    if not excluded_counts:
        counts.append(("Excluded", 0))
    return [["", "Rows"], *([name, f"{count:,}"] for name, count in counts)]


def _draw_trees(
    result: TreeResult, style: str, options: FigureOptions, forest_options: FigureOptions
) -> dict[str, str]:
    """Return the SVG of the tree and of any forest plot by label; none if the tree is too large."""
    if len(result.leaves) > styles.MAX_LEAF_COUNT:
        return {}
    figures = {"The tree": _as_inline_svg(styles.create_tree_figure(result, style, options))}
    if style in ("full", "compact") and summary_text.has_subgroup_effects(result):
        forest_plot = styles.create_tree_figure(result, "forest", forest_options, is_brief=True)
        figures["Forest plot"] = _as_inline_svg(forest_plot)
    return figures


def _has_kaplan_meier(benefit: pd.DataFrame) -> bool:
    return bool(benefit["time"].notna().any())


def _build_benefit_tables(result: TreeResult, benefit: pd.DataFrame) -> list[tuple[str, TableRows]]:
    """Return a heading and a table for each measure and time in `benefit`."""
    benefit_tables = []
    for (measure, time), group in benefit.groupby(["measure", "time"], sort=False, dropna=False):
        headings = {"survival": f"Survival at {time:g}", "rmst": f"Restricted mean up to {time:g}"}
        rows = _build_benefit_rows(result, group)
        if not _has_kaplan_meier(benefit):
            rows = [row[:-1] for row in rows]
        benefit_tables.append((headings.get(measure, capitalize_first(measure)), rows))
    return benefit_tables


def _build_benefit_rows(result: TreeResult, benefit: pd.DataFrame) -> TableRows:
    # The largest value has three significant digits, and the others the same decimal places.
    maximum = benefit[["reference", "treated", "km_upper"]].abs().max(axis=None)
    decimal_count = max(0, 2 - math.floor(math.log10(maximum))) if maximum > 0 else 2

    def format_estimate(estimate: float, *limits: float) -> str:
        if math.isnan(estimate):
            return "-"
        text, *limit_texts = (f"{value:.{decimal_count}f}" for value in (estimate, *limits))
        return f"{text} ({' to '.join(limit_texts)})" if limits else text

    rows = [["Node", "Contrast", "Reference", "Treated", "Difference (95% CI)", "Kaplan–Meier"]]
    for row in benefit.itertuples():
        node_effects = result.effects[row.node]
        effect = next(effect for effect in node_effects if effect.contrast.label == row.contrast)
        rows.append(
            [
                str(row.node),
                label_format.format_contrast(result, row.node, effect),
                format_estimate(row.reference),
                format_estimate(row.treated),
                format_estimate(row.estimate, row.lower, row.upper),
                format_estimate(row.km_estimate, row.km_lower, row.km_upper),
            ]
        )
    return rows


def _build_competitor_rows(
    result: TreeResult, competitors: pd.DataFrame | None
) -> TableRows | None:
    """Return each node's split and its competitors; no rows if there is no competitor."""
    if competitors is None:
        return None
    if competitors.empty:
        return []
    rows = [["Node", "Left child", "Rows on the left", result.config.statistic, ""]]
    for node, node_competitors in competitors.groupby("node", sort=False):
        if split := result.splits.get(node):
            condition = format_labeled_edge(result, 2 * node)
            left_size = result.node_sizes[2 * node]
            statistic = format_number(split.statistic)
            rows.append([str(node), condition, str(left_size), statistic, "selected"])
        for row in node_competitors.itertuples():
            condition = format_labeled_candidate(result, row)
            rows.append([str(node), condition, str(row.n_left), format_number(row.statistic), ""])
    return rows


def _build_diagnostics_rows(result: TreeResult) -> TableRows:
    rows = [["Model", "Term", "Chi-square", "df", "p"]]
    for row in diagnostics.build_diagnostics_table(result).itertuples():
        model = "root" if row.model == "root" else f"split of node {row.node}"
        term = result.labels.get_display_name(row.term)
        rows.append([model, term, f"{row.statistic:.2f}", str(row.df), format_p_value(row.p_value)])
    return rows


def _as_inline_svg(figure: TreeFigure) -> str:
    document = figure.as_bytes("svg").decode()
    svg = document[document.index("<svg") :]
    svg = re.sub(r"<metadata>.*?</metadata>", "", svg, count=1, flags=re.DOTALL)
    # Every figure numbers its groups from 1, but ids must be unique in a page. They are unused.
    return re.sub(r'<g id="[^"]*"', "<g", svg)
