"""Colors and line styles shared by the figures."""

from typing import Any

TEXT_COLOR = "#1a1a1a"
GRAY = "#555555"
SHADED_FILL = "#f0f4f8"

# The Okabe–Ito palette is colorblind-safe, and the line styles remain distinct in grayscale.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_LINE_STYLES = ("-", (0, (3.5, 1.5)), (0, (1, 1.2)), (0, (4.5, 1.2, 1, 1.2)))


def get_arm_style(arm_index: int) -> dict[str, Any]:
    """Return the Matplotlib `color` and `linestyle` arguments for a treatment arm."""
    return {
        "color": COLORS[arm_index % len(COLORS)],
        "linestyle": _LINE_STYLES[arm_index % len(_LINE_STYLES)],
    }
