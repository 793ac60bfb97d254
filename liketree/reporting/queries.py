"""Pandas, SQL and R expressions that select exactly the rows that `apply` assigns to a node."""

import json
import keyword
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from tokenize import TokenError

import pandas as pd

from liketree.errors import InputError
from liketree.levels import Level
from liketree.reporting.split_paths import PathStep, list_steps
from liketree.tree.split import Split


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """The syntax of one query language.

    In a template, `{0}` is a quoted column name, and `{1}` is a comparison such as "<= 3" or a
    list of literals.
    """

    quote_name: Callable[[str], str]
    quote_string: Callable[[str], str]
    boolean_literals: tuple[str, str]  # false, true
    and_operator: str
    or_operator: str
    missing_template: str
    not_missing_template: str
    comparison_template: str
    in_template: str
    not_in_template: str
    always_true: str


@cache
def _quote_pandas_name(name: str) -> str:
    is_identifier = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    quoted_name = name if is_identifier else "`" + name.replace("`", "``") + "`"
    try:
        pd.DataFrame({name: [0]}).query(f"{quoted_name}.notna() and {quoted_name} == 0")
    except NameError, SyntaxError, TokenError, ValueError:
        raise InputError(
            f"pandas cannot quote {name!r} in a query. Rename the column, or use SQL."
        ) from None
    return quoted_name


DIALECTS = {
    "pandas": Dialect(
        quote_name=_quote_pandas_name,
        # pandas misparses a string literal that ends in a backslash.
        quote_string=lambda text: repr(text).replace("\\\\", r"\x5c"),
        boolean_literals=("False", "True"),
        and_operator=" and ",
        or_operator=" or ",
        missing_template="{0}.isna()",
        not_missing_template="{0}.notna()",
        comparison_template="{0} {1}",
        in_template="{0} in [{1}]",
        not_in_template="({0}.notna() and {0} not in [{1}])",
        always_true="index == index",
    ),
    "sql": Dialect(
        quote_name=lambda name: '"' + name.replace('"', '""') + '"',
        quote_string=lambda text: "'" + text.replace("'", "''") + "'",
        boolean_literals=("FALSE", "TRUE"),
        and_operator=" AND ",
        or_operator=" OR ",
        missing_template="{0} IS NULL",
        not_missing_template="{0} IS NOT NULL",
        comparison_template="{0} {1}",
        in_template="{0} IN ({1})",
        not_in_template="{0} NOT IN ({1})",
        always_true="1 = 1",
    ),
    "r": Dialect(
        quote_name=lambda name: "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`",
        quote_string=lambda text: json.dumps(text, ensure_ascii=False),
        boolean_literals=("FALSE", "TRUE"),
        and_operator=" & ",
        or_operator=" | ",
        missing_template="is.na({0})",
        not_missing_template="!is.na({0})",
        comparison_template="(!is.na({0}) & {0} {1})",
        in_template="{0} %in% c({1})",
        not_in_template="!({0} %in% c(NA, {1}))",
        always_true="TRUE",
    ),
}


def build_query(splits: Mapping[int, Split], node: int, dialect: Dialect) -> str:
    """Return the expression that selects the rows of `node`, with a clause for each ancestor."""
    clauses = []
    for split, is_right in list_steps(splits, node):
        surrogate_steps = [
            (surrogate.split, is_right ^ surrogate.is_reversed) for surrogate in split.surrogates
        ]
        is_default_child = (split.default_child == "right") == is_right
        steps = [(split, is_right), *surrogate_steps]
        clauses.append(_build_clause(steps, is_default_child, dialect))
    return dialect.and_operator.join(clauses) or dialect.always_true


def _build_clause(steps: list[PathStep], is_default_child: bool, dialect: Dialect) -> str:
    """Return the clause for one child. A row that the first step cannot route uses the next."""
    (split, is_right), *fallback_steps = steps
    name = dialect.quote_name(split.variable)
    missing_clause = dialect.missing_template.format(name)
    if split.splits_on_missingness:
        return missing_clause if is_right else dialect.not_missing_template.format(name)

    unrouted_clauses = [] if split.missing_child else [missing_clause]
    if split.threshold is not None:
        comparison = f"{'>' if is_right else '<='} {split.threshold!r}".removesuffix(".0")
        alternatives = [dialect.comparison_template.format(name, comparison)]
    else:
        levels = split.ordered_levels or split.left_levels + split.right_levels
        left_count = levels.index(split.left_levels[-1]) + 1
        child_levels = levels[left_count:] if is_right else levels[:left_count]
        alternatives = [dialect.in_template.format(name, _format_literals(child_levels, dialect))]
        all_literals = _format_literals(levels, dialect)
        unrouted_clauses.append(dialect.not_in_template.format(name, all_literals))
    if split.missing_child == ("right" if is_right else "left"):
        alternatives.append(missing_clause)

    if unrouted_clauses and fallback_steps:
        unrouted_clause = _join_with_or(unrouted_clauses, dialect)
        fallback_clause = _build_clause(fallback_steps, is_default_child, dialect)
        alternatives.append(f"({unrouted_clause}{dialect.and_operator}{fallback_clause})")
    elif is_default_child:
        alternatives += unrouted_clauses
    return _join_with_or(alternatives, dialect)


def _join_with_or(clauses: list[str], dialect: Dialect) -> str:
    return clauses[0] if len(clauses) == 1 else f"({dialect.or_operator.join(clauses)})"


def _format_literals(levels: Sequence[Level], dialect: Dialect) -> str:
    def format_literal(level: Level) -> str:
        if isinstance(level, bool):
            return dialect.boolean_literals[level]
        return dialect.quote_string(level) if isinstance(level, str) else repr(level)

    return ", ".join(map(format_literal, levels))
