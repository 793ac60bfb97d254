"""Output of benchmark results as Markdown tables in docs/."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"


def format_row(cells: Sequence[str]) -> str:
    """Format `cells` as one row of a Markdown table."""
    return f"| {' | '.join(cells)} |"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Print a Markdown table, each row as soon as it is measured, and return its lines."""
    lines = [format_row(header), "|" + "---|" * len(header)]
    print("", *lines, sep="\n")
    for cells in rows:
        lines.append(format_row(cells))
        print(lines[-1], flush=True)
    return lines


def publish_table(
    marker: str, header: Sequence[str], rows: Iterable[Sequence[str]], page_name: str = "benchmarks"
) -> None:
    """Print a table, then write it below `<!-- marker -->` in docs/`page_name`.md.

    Raises:
        ValueError: The page does not contain the marker exactly once.
    """
    comment = f"<!-- {marker} -->"
    replacement = "\n".join([comment, "", *print_table(header, rows), "", ""])
    path = DOCS_DIRECTORY / f"{page_name}.md"
    page, match_count = re.subn(
        rf"{comment}\n\n((\|.*\n)+\n)?", lambda _: replacement, path.read_text("utf-8")
    )
    if match_count != 1:
        raise ValueError(f"{path} contains {comment} {match_count} times; expected 1.")
    path.write_text(page, "utf-8")
