"""Bundled data from two randomized trials. data/trials/CREDITS.md lists the sources."""

from importlib.resources import files

import pandas as pd

from liketree.errors import create_unknown_name_error

NAMES = ("adtte", "colon", "gbsg")


def load(name: str) -> pd.DataFrame:
    """Load a bundled clinical trial.

    - "gbsg": 686 women with node-positive breast cancer. The treatment is hormonal therapy
      (`hormon`), and the outcome is recurrence-free survival in days (`rfstime`, `status`).
    - "colon": 888 patients with stage B/C colon cancer in three arms (`rx`). The outcome is overall
      survival in days (`time`, `status`).
    - "adtte": all 929 patients of the colon trial as an ADaM time-to-event table, with one row per
      patient and endpoint (`PARAMCD` is OS or RECUR). `AVAL` is the time in days, `CNSR` is 0 for
      an event, and `TRTP` is the arm.

    Args:
        name: "gbsg", "colon" or "adtte".

    Returns:
        A new copy of the table.

    Raises:
        InputError: `name` is not a bundled data set.

    Examples:
        >>> import liketree
        >>> len(liketree.datasets.load("gbsg"))
        686
    """
    if name not in NAMES:
        raise create_unknown_name_error("data set", name, NAMES)
    with (files("liketree.data") / "trials" / f"{name}.csv").open("rb") as stream:
        return pd.read_csv(stream)
