"""Tests of the layout, content and file output of the Matplotlib figures."""

import functools
import io
import itertools
import re
import xml.etree.ElementTree as ET

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from PIL import Image

import liketree
from factories import (
    OUTCOME_BY_LIKELIHOOD,
    SURVIVAL_OUTCOME,
    add_outcome_columns,
    make_trial,
    mark_slow_except,
)

TREE_STYLES = ["full", "compact", "sideways"]
STYLES = [*TREE_STYLES, "forest"]
LONG_NAME = "a very long name of a variable, as a careful registry has it"
LONG_NAME_WITHOUT_SPACES = "x_" * 30
FIGURE_DPI = 150
MILLIMETERS_BY_WIDTH = {"single": 85, "double": 180}
OVERLAP_TOLERANCE_INCHES = 0.005
LINE_HALF_WIDTH_INCHES = 0.004


def get_figure_text(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text)).replace("\n", " ")


def get_visible_texts(figure):
    texts = [text for axes in figure.axes for text in axes.texts]
    for panel in figure.axes[1:]:
        for axis in (panel.xaxis, panel.yaxis):
            texts += [axis.label, *axis.get_ticklabels()]
    return [text for text in texts if text.get_visible() and text.get_text()]


def to_inch_boxes(bboxes):
    """Convert pixel bounding boxes to an array of (x0, y0, x1, y1) rows in inches."""
    return np.reshape([bbox.extents for bbox in bboxes], (-1, 4)) / FIGURE_DPI


def compute_segment_boxes(line):
    """Return the bounding box in inches of each segment of `line`."""
    points = line.axes.transData.transform(line.get_xydata()) / FIGURE_DPI
    boxes = [
        [
            *np.minimum(start, end) - LINE_HALF_WIDTH_INCHES,
            *np.maximum(start, end) + LINE_HALF_WIDTH_INCHES,
        ]
        for start, end in itertools.pairwise(points)
    ]
    return np.array(boxes)


def compute_overlap_matrix(row_boxes, column_boxes):
    """Return a boolean matrix that is true where a row box overlaps a column box."""
    lower_corners = np.maximum(row_boxes[:, None, :2], column_boxes[:, :2])
    upper_corners = np.minimum(row_boxes[:, None, 2:], column_boxes[:, 2:])
    return (upper_corners - lower_corners > OVERLAP_TOLERANCE_INCHES).all(axis=2)


def assert_valid_layout(figure):
    """Assert that all text is legible and unclipped, and that no two elements overlap."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.draw(renderer)
    base_axes, *panels = figure.axes
    texts = get_visible_texts(figure)
    # The assertions compare lists of strings so that a failure shows the offending text.
    strings = np.array([text.get_text() for text in texts])
    text_boxes = to_inch_boxes(text.get_window_extent(renderer) for text in texts)
    panel_boxes = to_inch_boxes(panel.bbox for panel in panels)
    frame_boxes = to_inch_boxes(
        patch.get_window_extent() for patch in base_axes.patches if patch.get_edgecolor()[3]
    )

    assert min(text.get_fontsize() for text in texts) >= 7

    is_clipped = (text_boxes[:, :2] < 0) | (text_boxes[:, 2:] > figure.get_size_inches())
    assert strings[is_clipped.any(axis=1)].tolist() == []

    overlapping_pairs = np.argwhere(np.triu(compute_overlap_matrix(text_boxes, text_boxes), 1))
    assert strings[overlapping_pairs].tolist() == []

    is_on_base_axes = np.array([text.axes is base_axes for text in texts])
    overlaps_panel = compute_overlap_matrix(text_boxes, panel_boxes).any(axis=1)
    assert strings[is_on_base_axes & overlaps_panel].tolist() == []

    container_boxes = np.vstack([frame_boxes, panel_boxes])
    assert not np.triu(compute_overlap_matrix(container_boxes, container_boxes), 1).any()

    is_inside_frame = (
        (text_boxes[:, None, :2] >= frame_boxes[:, :2])
        & (text_boxes[:, None, 2:] <= frame_boxes[:, 2:])
    ).all(axis=2)
    crosses_frame = compute_overlap_matrix(text_boxes, frame_boxes) & ~is_inside_frame
    assert strings[crosses_frame.any(axis=1)].tolist() == []

    for line in base_axes.lines:
        overlaps_line = compute_overlap_matrix(text_boxes, compute_segment_boxes(line)).any(axis=1)
        assert strings[overlaps_line & ~is_inside_frame.any(axis=1)].tolist() == []


@functools.cache
def fit_tree_with_long_labels(leaf_count, arm_count, likelihood="cox"):
    """Fit a tree with long names and a 40-level factor, without a treatment if `arm_count` is 0."""
    row_count = 1500
    table = add_outcome_columns(make_trial(row_count=row_count))
    table["site"] = [f"hospital {index % 40}" for index in range(row_count)]
    arm_names = np.array(["placebo", "a low dose of the drug", LONG_NAME.upper()])
    table["arm"] = arm_names[np.arange(row_count) % max(arm_count, 1)]
    table["marker"] = table.marker.mask(table.sex * table.age > 1)
    return liketree.fit(
        table.rename(columns={"age": LONG_NAME_WITHOUT_SPACES, "marker": LONG_NAME}),
        likelihood,
        OUTCOME_BY_LIKELIHOOD[likelihood],
        treatment="arm" if arm_count else None,
        split_on=[LONG_NAME_WITHOUT_SPACES, LONG_NAME, "site"],
        selection="none",
        max_splits=leaf_count - 1,
    )


def fit_unbalanced_tree(leaf_count):
    table = pd.DataFrame({"x": np.arange(20 * leaf_count) // 20})
    table["y"] = 4.0**table.x * (1 + 0.01 * np.sin(table.index))
    return liketree.fit(table, "gaussian", "y", selection="none", max_splits=None)


@pytest.fixture(scope="module")
def tree():
    table = make_trial(row_count=500, interaction=1)
    return liketree.fit(
        table, outcome=SURVIVAL_OUTCOME, treatment="arm", adjust="age", split_on="marker"
    )


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    ("leaf_count", "arm_count", "width"),
    mark_slow_except(
        [
            (*shape, width)
            for shape in [(1, 0), (1, 3), (2, 3), (4, 2), (5, 0), (7, 2), (16, 3)]
            for width in MILLIMETERS_BY_WIDTH
        ],
        [(1, 0, "double"), (4, 2, "single")],
    ),
)
def test_layout_is_valid_with_long_labels(leaf_count, arm_count, style, width):
    figure = fit_tree_with_long_labels(leaf_count, arm_count).plot(style, width=width)
    assert figure.get_figwidth() * 25.4 == pytest.approx(MILLIMETERS_BY_WIDTH[width])
    assert_valid_layout(figure)


@pytest.mark.parametrize(
    ("style", "width"),
    mark_slow_except(
        itertools.product(TREE_STYLES, [85, 180, 700]), [("compact", 85), ("sideways", 180)]
    ),
)
def test_layout_is_valid_for_unbalanced_tree(style, width):
    tree = fit_unbalanced_tree(16)
    assert tree.leaves().node.max() >= 2**15
    assert_valid_layout(tree.plot(style, width=width))


@pytest.mark.parametrize(
    ("likelihood", "arm_count"),
    mark_slow_except(
        itertools.product(
            ["gaussian", "binomial", "poisson", "multinomial", "concordance"], [0, 2]
        ),
        [("gaussian", 0), ("binomial", 2)],
    ),
)
def test_layout_is_valid_for_every_panel_and_effect_type(likelihood, arm_count):
    tree = fit_tree_with_long_labels(3, arm_count, likelihood)
    for style in ["full", "sideways"]:
        assert_valid_layout(tree.plot(style))


@pytest.mark.parametrize("width", mark_slow_except(MILLIMETERS_BY_WIDTH, ["single"]))
def test_layout_is_valid_for_profile_stability_comparison_and_pruning_plots(width):
    tree = fit_tree_with_long_labels(4, 2)
    for variable in [LONG_NAME, "site"]:
        assert_valid_layout(tree.plot_profile(variable, statistics=["lrt", "coef"], width=width))
    assert_valid_layout(tree.stability(5).plot(width=width))

    arguments = {"outcome": SURVIVAL_OUTCOME, "split_on": ["marker", "site"]}
    comparison = liketree.compare(
        make_trial(prognostic=1), **arguments, selection="cv", holdout=None
    )
    assert_valid_layout(comparison.plot(width=width))
    for selection in ["permutation", "cv", "1se", "none"]:
        null_tree = liketree.fit(make_trial(), **arguments, selection=selection)
        assert_valid_layout(null_tree.plot("pruning", width=width))


def test_layout_is_valid_for_every_plot_when_sample_is_too_small_to_split():
    table = make_trial(row_count=30)
    tree = liketree.fit(table, outcome=SURVIVAL_OUTCOME)
    for style in [*STYLES, "pruning"]:
        assert_valid_layout(tree.plot(style))
    assert_valid_layout(tree.plot_profile("age"))
    assert_valid_layout(tree.stability(2).plot())
    assert_valid_layout(liketree.compare(table, outcome=SURVIVAL_OUTCOME).plot())


@pytest.mark.parametrize("style", STYLES)
def test_plot_contains_effects_and_model_description(tree, style):
    text = get_figure_text(tree.plot(style))
    for effect in tree.effects().itertuples():
        assert f"{effect.estimate:.2f} ({effect.lower:.2f} to {effect.upper:.2f})" in text
    for expected in ["Reference arm: arm = 0", "Adjusted for age", "splits at the root", "marker"]:
        assert expected in text


def test_forest_panel_draws_each_interval_aligned_with_its_leaf(tree):
    effects = tree.effects().set_index("node")
    base_axes, forest_panel = tree.plot("sideways").axes
    for leaf_id in (2, 3):
        label = next(text for text in base_axes.texts if text.get_text() == f"Node {leaf_id}")
        _, label_y = label.get_position()
        aligned_lines = [
            line for line in forest_panel.lines[1:] if abs(line.get_ydata()[0] - label_y) < 0.04
        ]
        actual = np.concatenate([line.get_xdata() for line in aligned_lines])
        expected = effects.loc[leaf_id, ["lower", "upper", "estimate"]].astype(float)
        np.testing.assert_allclose(actual, expected)


def test_survival_panels_share_time_axis_and_show_numbers_at_risk():
    table = make_trial(row_count=500, prognostic=2)
    table["time"] *= 12
    tree = liketree.fit(table, outcome=SURVIVAL_OUTCOME, split_on="marker", max_splits=1)
    figure = tree.plot(time_unit="years", time_scale=12, bands=True, notes=False)
    base_axes, left_panel, right_panel = figure.axes
    assert left_panel.get_xlabel() == "Time (years)"
    assert right_panel.get_xlim() == (0, pytest.approx(table.time.max() / 12))
    assert left_panel.get_shared_x_axes().joined(left_panel, right_panel)

    expected_counts = [
        str((leaf_rows.time >= 12 * years).sum())
        for _, leaf_rows in table.groupby(tree.apply(table))
        for years in left_panel.get_xticks()
    ]
    assert [text.get_text() for text in base_axes.texts][-len(expected_counts) :] == expected_counts
    assert "At risk" not in get_figure_text(tree.plot(at_risk=False))

    # A confidence band is a collection, and is drawn only with `bands=True`.
    assert len(left_panel.collections) == 1
    assert len(tree.plot().axes[1].collections) == 0


def test_labels_rename_variables_levels_and_arms_and_add_units():
    table = make_trial(row_count=900)
    table["time"] /= np.exp(
        2 * table.sex
        + 1.5 * (table.marker > 0) * table.sex
        + 1.5 * (table.site < "c") * (1 - table.sex)
    )
    table.loc[::9, "marker"] = np.nan
    tree = liketree.fit(
        table, outcome=SURVIVAL_OUTCOME, treatment="arm", rule="prognostic", adjust="age"
    )
    labels = {
        "arm": {"levels": {0: "Control", "1": "Drug"}},
        "sex": {"name": "Sex", "levels": {0: "women", 1: "men"}},
        "marker": {"name": "CA-125", "unit": "U/mL"},
        "site": {"levels": {"a": "Oslo"}},
        "age": "Age at entry",
        "unused": "Unused label",
    }
    outputs = [get_figure_text(tree.plot(style, labels=labels)) for style in STYLES]
    outputs += [tree.to_graphviz(labels=labels).source, tree.to_markdown(labels=labels)]
    expected_phrases = [
        "Drug vs Control",
        "women",
        "CA-125",
        "U/mL or missing",
        "Oslo, b",
        "Age at entry",
    ]
    for output, phrase in itertools.product(outputs, expected_phrases):
        assert phrase in output
    assert "Control" not in str(tree)
    with pytest.warns(liketree.DataNotice, match="Did you mean 'marker'"):
        tree.plot(labels={"markr": "CA-125"})


def test_numeric_codes_are_labeled_only_when_every_level_has_label():
    table = make_trial(prognostic=2)
    table["marker"] = np.digitize(table.marker, [-1, 0.05, 1])
    tree = liketree.fit(table, outcome=SURVIVAL_OUTCOME, split_on="marker", max_splits=1)
    partial_labels = {"marker": {"levels": {1: "low", 2: "high"}}}
    complete_labels = {"marker": {"levels": dict(enumerate("abcd"))}}
    assert "> 1" in get_figure_text(tree.plot(labels=partial_labels))
    assert "c, d" in get_figure_text(tree.plot(labels=complete_labels))


@pytest.mark.parametrize("suffix", mark_slow_except(["svg", "pdf", "png", "tiff"], ["svg", "pdf"]))
def test_render_neither_depends_on_nor_modifies_rc_params(tree, suffix, tmp_path):
    expected_path = tmp_path / f"expected.{suffix}"
    actual_path = tmp_path / f"actual.{suffix}"
    tree.save(tmp_path / "tree.json")
    tree.render(expected_path)
    overrides = {"font.size": 20, "axes.grid": True, "savefig.bbox": "tight", "lines.linewidth": 4}
    with matplotlib.rc_context(overrides):
        original_rc_params = matplotlib.rcParams.copy()
        liketree.load(tmp_path / "tree.json").render(actual_path)
        # Comparing as plain dicts avoids resolving the lazy "backend" entry.
        assert dict.__eq__(matplotlib.rcParams, original_rc_params)
    assert actual_path.read_bytes() == expected_path.read_bytes()


@pytest.mark.parametrize(("filename", "expected_mode"), [("tree.png", "RGBA"), ("tree.tif", "RGB")])
def test_raster_image_has_requested_resolution(tree, filename, expected_mode, tmp_path):
    tree.render(tmp_path / filename, "compact", width=127, dpi=600)
    with Image.open(tmp_path / filename) as image:
        assert image.width == 3000
        assert image.mode == expected_mode
        assert image.info["dpi"][0] == pytest.approx(600, abs=0.1)


def test_savefig_writes_editable_text_for_modified_figure(tree):
    figure = tree.plot()
    figure.axes[1].set_ylabel("Alive")

    svg_buffer = io.BytesIO()
    figure.savefig(svg_buffer, format="svg")
    text_elements = ET.fromstring(svg_buffer.getvalue()).iterfind(".//{*}text")
    assert "Alive" in [element.text for element in text_elements]

    pdf_buffer = io.BytesIO()
    figure.savefig(pdf_buffer, format="pdf")
    embedded_types = re.findall(rb"/Type3|/Subtype /Image|/FontFile2", pdf_buffer.getvalue())
    assert set(embedded_types) == {b"/FontFile2"}


@pytest.mark.parametrize(
    ("filename", "arguments", "message"),
    [
        ("tree.svg", {"style": "compat"}, "Did you mean 'compact'"),
        ("tree.svg", {"width": 3.5}, "from 70"),
        ("tree.svg", {"wdth": 100}, "Did you mean 'width'"),
        ("tree.svg", {"font": "No Such Font"}, "Unknown font"),
        ("tree.svg", {"dpi": 600}, "dpi applies only"),
        ("tree.png", {"dpi": 60_000}, "pixels"),
        ("tree.csv", {"width": 100}, "width applies only"),
        ("tree.svg", {"style": "compact", "bands": True}, "this figure has none"),
        ("tree.svg", {"time_scale": 12}, "with a time_unit"),
        ("tree.svg", {"labels": {"arm": {"levels": {2: "Drug"}}}}, "not among"),
        ("tree.svg", {"labels": {"arm": {"levels": {0: "A", 1: "A"}}}}, "the same name"),
        ("tree.svg", {"labels": {"marker": {"units": "mg"}}}, "Did you mean 'unit'"),
        ("tree.svg", {"labels": ["marker"]}, "must be a dict"),
    ],
)
def test_render_rejects_invalid_or_inapplicable_option(
    tree, filename, arguments, message, tmp_path
):
    with pytest.raises(liketree.InputError, match=message):
        tree.render(tmp_path / filename, **arguments)
    assert not list(tmp_path.iterdir())
