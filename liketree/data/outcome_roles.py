"""The outcome roles whose names have the same documented meaning for every likelihood."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RoleConvention:
    """The rules for the column of one outcome role.

    Attributes:
        default_type: The role's type unless the likelihood's `role_types` gives another.
        is_duration: The values are nonnegative numbers under any likelihood.
        is_baseline: The values are known in advance, so the column may have another role too.
        is_predictor: New data may supply the column, which is passed to the `predict` hook.
        upper_bound_role: The role whose value must be greater in every row.
        feature: What a likelihood without this role does not support, for error messages.
    """

    default_type: str = "number"
    is_duration: bool = False
    is_baseline: bool = False
    is_predictor: bool = False
    upper_bound_role: str | None = None
    feature: str | None = None


_CONVENTION_BY_ROLE = {
    "event": RoleConvention(default_type="binary"),
    "time": RoleConvention(is_duration=True),
    "entry": RoleConvention(
        is_duration=True, is_baseline=True, upper_bound_role="time", feature="delayed entry"
    ),
    "exposure": RoleConvention(is_duration=True, is_baseline=True, is_predictor=True),
}


def get_role_convention(role: str) -> RoleConvention:
    """Return the rules for `role`. A role that a plugin introduces has the defaults."""
    return _CONVENTION_BY_ROLE.get(role, RoleConvention())
