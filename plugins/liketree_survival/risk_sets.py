"""Risk sets of right-censored data with strata, weights and delayed entry.

A *time index* identifies one distinct event time of one stratum. Each stratum starts with a
sentinel index, which has no event, followed by its event times in ascending order. Row i is at
risk at the time indices t with `before[i] < t <= last[i]`.

An *endpoint* is a row's exit or entry. In descending time order, a row joins the risk set at its
exit and leaves at its entry. In field names, "slot" means time index and "point" means endpoint.
"""

from typing import NamedTuple

import numpy as np

from liketree.numerics import Array, helper, kernel
from liketree_survival.outcome import Outcome


class Timeline(NamedTuple):
    """The exit and entry times of all rows, with their sort order.

    Attributes:
        times: Time of each endpoint: every row's exit, then every row's entry, if any.
        stratum: Stratum code of each endpoint.
        order: Endpoint indices in ascending order of stratum, then time.
        weights: Frequency weight of each row.
        event: Event indicator of each row, as a float.
        efron: True for Efron's approximation for ties, False for Breslow's.
    """

    times: Array
    stratum: Array
    order: Array
    weights: Array
    event: Array
    efron: bool


class RiskSets(NamedTuple):
    """The rows at risk at each time index. Indices are uint32, and the rows need not be sorted.

    A time index ("slot") identifies a distinct event time of a stratum, or the sentinel that
    precedes the stratum's event times. An endpoint ("point") is a row's exit or entry.

    Attributes:
        weights: Frequency weight of each row.
        deaths: Event weight of each row; 0 if the row is censored.
        last: Last time index at which each row is at risk.
        before: Last time index at or before each row's entry; empty without delayed entry.
        times: Event time of each time index; NaN at a sentinel.
        slot_deaths: Total event weight at each time index.
        steps: Number of likelihood terms at each time index: one per event with Efron's
            approximation, 1 with Breslow's, and 0 at a sentinel.
        tied_rows: Event rows of the time indices in `tied_slots`, in the same order.
        tied_slots: Time indices with more than one likelihood term, in ascending order.
        point_rows: Row of each endpoint. The endpoints are in descending order of time index, and
            those before a stratum's first event time are replaced by one sentinel endpoint.
        point_slots: Time index of each endpoint.
        signs: 1 for an exit, −1 for an entry, and 0 for a sentinel endpoint.
    """

    weights: Array
    deaths: Array
    last: Array
    before: Array
    times: Array
    slot_deaths: Array
    steps: Array
    tied_rows: Array
    tied_slots: Array
    point_rows: Array
    point_slots: Array
    signs: Array


def timeline(
    outcome: Outcome, weights: Array | None, strata: Array | None, efron: bool
) -> Timeline:
    """Sort the exit and entry times of `outcome` by stratum and time.

    Args:
        outcome: Arrays by role, with "time", "event" and optionally "entry".
        weights: Frequency weight of each row, or None for unit weights.
        strata: Integer stratum code of each row, or None for one stratum.
        efron: True for Efron's approximation for ties, False for Breslow's.

    Returns:
        The endpoints with their sort order, which `weighted_sets` can reuse for any weights.
    """
    weights = np.ones(len(outcome["time"])) if weights is None else np.array(weights, dtype=float)
    # An entry is sorted like an exit, but is never an event.
    times = np.concatenate(
        [outcome[role] for role in ("time", "entry") if role in outcome], dtype=float
    )
    stratum = np.zeros(len(times), np.int64) if strata is None else np.resize(strata, len(times))
    order = times.argsort(kind="stable") if strata is None else np.lexsort((times, stratum))
    return Timeline(times, stratum, order, weights, np.array(outcome["event"], float), efron)


@helper
def weighted_sets(rows: Timeline, weights: Array, deaths: Array) -> RiskSets:
    """Build risk sets with custom row and event weights, from compiled code or from Python.

    Args:
        rows: Sorted endpoints, from `timeline`.
        weights: Weight of each row in the risk sets.
        deaths: Event weight of each row; 0 if the row is censored or excluded.

    Returns:
        The risk sets at each time that has a positive event weight.
    """
    index_fields = _index_event_times(rows.times, rows.stratum, deaths, rows.order, rows.efron)
    # numba supports only one starred argument in a call.
    return RiskSets(*((weights, deaths) + index_fields))  # noqa: RUF005


def build_risk_sets(
    outcome: Outcome, weights: Array | None, strata: Array | None, efron: bool
) -> RiskSets:
    """Build risk sets in which each event has the frequency weight of its row.

    Args:
        outcome: Arrays by role, with "time", "event" and optionally "entry".
        weights: Frequency weight of each row, or None for unit weights.
        strata: Integer stratum code of each row, or None for one stratum.
        efron: True for Efron's approximation for ties, False for Breslow's.

    Returns:
        The risk sets of an ordinary Cox model.
    """
    endpoints = timeline(outcome, weights, strata, efron)
    return weighted_sets(endpoints, endpoints.weights, endpoints.weights * endpoints.event)


@kernel
def _index_event_times(
    endpoint_times: Array, stratum: Array, event_weights: Array, order: Array, efron: bool
) -> tuple[Array, ...]:
    """Return the fields of `RiskSets` from `last` to `signs`, in one pass over the endpoints.

    `order` sorts the endpoints by stratum and time. Endpoint i < n is the exit of row i, and
    endpoint n + i is its entry.
    """
    n = len(event_weights)
    capacity = len(event_weights) + len(order)  # a stratum adds one sentinel endpoint
    time_indices = np.empty(len(order), np.uint32)
    tied_rows = np.empty(n, np.uint32)
    tied_time_indices = np.empty(n, np.uint32)
    term_counts = np.empty(2 * n, np.uint32)
    event_times = np.empty(2 * n)
    event_totals = np.empty(2 * n)
    # These three arrays are filled from the end, which puts them in descending order.
    sorted_rows = np.empty(capacity, np.uint32)
    sorted_time_indices = np.empty(capacity, np.uint32)
    signs = np.empty(capacity)

    time_index = -1
    start = 0
    write_index = capacity
    tied_row_count, tied_time_count = 0, 0
    while start < len(order):
        first_endpoint = order[start]
        if start == 0 or stratum[first_endpoint] != stratum[order[start - 1]]:
            time_index += 1
            write_index -= 1
            event_times[time_index] = np.nan
            event_totals[time_index] = 0.0
            term_counts[time_index] = 0
            sorted_rows[write_index] = 0
            sorted_time_indices[write_index] = time_index
            signs[write_index] = 0.0

        # order[start:stop] is the group of endpoints with equal stratum and time.
        stop, event_count, event_total = start, 0, 0.0
        while stop < len(order):
            endpoint = order[stop]
            if (
                endpoint_times[endpoint] != endpoint_times[first_endpoint]
                or stratum[endpoint] != stratum[first_endpoint]
            ):
                break
            if endpoint < n and event_weights[endpoint] > 0:
                tied_rows[tied_row_count + event_count] = endpoint
                event_count += 1
                event_total += event_weights[endpoint]
            stop += 1
        if event_count:
            time_index += 1
            event_times[time_index] = endpoint_times[first_endpoint]
            event_totals[time_index] = event_total
            term_counts[time_index] = event_count if efron else 1
            if term_counts[time_index] > 1:
                tied_time_indices[tied_time_count] = time_index
                tied_row_count += event_count
                tied_time_count += 1

        for position in range(start, stop):
            endpoint = order[position]
            time_indices[endpoint] = time_index
            if term_counts[time_index]:
                write_index -= 1
                sorted_rows[write_index] = endpoint - n * (endpoint >= n)
                sorted_time_indices[write_index] = time_index
                signs[write_index] = 1.0 if endpoint < n else -1.0
        start = stop
    return (
        time_indices[:n],
        time_indices[n:],
        event_times[: time_index + 1],
        event_totals[: time_index + 1],
        term_counts[: time_index + 1],
        tied_rows[:tied_row_count],
        tied_time_indices[:tied_time_count],
        sorted_rows[write_index:],
        sorted_time_indices[write_index:],
        signs[write_index:],
    )
