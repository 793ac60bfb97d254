"""The public function `overlap`, which compares the top variables of several screens."""

from collections.abc import Mapping

import pandas as pd

from liketree.errors import InputError
from liketree.validation import validate_optional_integer


def overlap(screens: Mapping[str, pd.DataFrame], top: int | None = None) -> pd.DataFrame:
    """Compute the Venn diagram of the top-ranked variables of several screens.

    Args:
        screens: Two or more tables from `screen`, by method name.
        top: The number of first rows to use from each table. The default is all rows.

    Returns:
        A table with one row per nonempty region, in descending order of the number of methods and
        then of `n`. `variables` lists the `n` variables that all of the comma-separated `methods`
        select, and no other method does.

    Raises:
        InputError: `screens` does not have two or more tables from `screen`, `top` is not a
            positive integer, or a table was truncated to fewer than `top` rows.

    Examples:
        >>> import liketree
        >>> gbsg = liketree.datasets.load("gbsg")
        >>> outcome = {"time": "rfstime", "event": "status"}
        >>> arguments = {"variables": ["age", "nodes", "pgr"], "rank_by": "p_value"}
        >>> screens = {
        ...     name: liketree.screen(gbsg, name, outcome, **arguments)
        ...     for name in ["cox", "weibull"]
        ... }
        >>> liketree.overlap(screens, top=2)
                methods  n     variables
        0  cox, weibull  2  [nodes, pgr]
    """
    top = validate_optional_integer("top", top, 1)
    if not isinstance(screens, Mapping) or len(screens) < 2:
        raise InputError(
            "screens must map two or more names to tables from screen, "
            "as in {'cox': first_table, 'weibull': second_table}."
        )
    methods_by_variable: dict[str, list[str]] = {}
    for name, table in screens.items():
        if not isinstance(table, pd.DataFrame) or "variable" not in table:
            raise InputError(
                f"screens[{name!r}] must be a table from screen, with the column 'variable'."
            )
        if top is not None and len(table) < min(top, table.attrs.get("n_screened", 0)):
            raise InputError(f"top is {top}, but {name!r} has only its first {len(table)} rows.")
        for variable in table["variable"].iloc[:top]:
            methods_by_variable.setdefault(variable, []).append(str(name))

    variables_by_methods: dict[tuple[str, ...], list[str]] = {}
    for variable, methods in methods_by_variable.items():
        variables_by_methods.setdefault(tuple(methods), []).append(variable)
    regions = sorted(
        variables_by_methods.items(), key=lambda region: (-len(region[0]), -len(region[1]))
    )
    rows = [(", ".join(methods), len(variables), variables) for methods, variables in regions]
    return pd.DataFrame(rows, columns=["methods", "n", "variables"])
