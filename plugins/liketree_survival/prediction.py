"""Argument checks for the `predict` hook of a survival likelihood."""

from typing import Any

import liketree
from liketree.numerics import Array


def check_times(kind: str, times: Array | None, needed: bool) -> None:
    """Check that `times` is present if and only if the prediction type requires it.

    Args:
        kind: Prediction type, for the error message.
        times: Prediction times, or None.
        needed: Whether `kind` requires `times`.

    Raises:
        InputError: `times` is None although required, or is present although unused.
    """
    if needed and times is None:
        raise liketree.InputError(f"Predicting {kind!r} needs times; got times=None.")
    if not needed and times is not None:
        raise liketree.InputError(
            f"Predicting {kind!r} takes no times; got times={times}, expected None."
        )


def curves_reaching(model: dict[str, Any], kind: str, times: Array) -> Any:
    """Return the baseline curves of `model` after checking that they cover `times`.

    Args:
        model: Result of the `prediction_model` hook. `model["curves"]["end"]` is the end of
            follow-up.
        kind: Prediction type, for the error message.
        times: Prediction times.

    Returns:
        `model["curves"]`.

    Raises:
        InputError: `model` was saved without curves, or a time exceeds the end of follow-up.
    """
    if "curves" not in model:
        raise liketree.InputError(f"This tree was saved without curves, which {kind!r} needs.")
    end_time = model["curves"]["end"]
    if times.max() > end_time:
        raise liketree.InputError(
            f"Time {times.max():g} is past the end of follow-up, {end_time:g}."
        )
    return model["curves"]
