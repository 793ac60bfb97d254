"""Outcome types: the behavior shared by all likelihoods with the same outcome roles."""

from collections.abc import Collection

from liketree.outcomes.base import OutcomeType
from liketree.outcomes.time_to_event import TimeToEventOutcome


def get_outcome_type(roles: Collection[str]) -> OutcomeType:
    """Return the type of an outcome that has `roles`."""
    return TimeToEventOutcome() if "time" in roles and "event" in roles else OutcomeType()
