"""The Cox proportional hazards likelihood for liketree."""

from liketree_cox.likelihood import Cox
from liketree_cox.partial_likelihood import climb, objective
from liketree_cox.sweep import curvature_at
from liketree_survival import (
    RiskSets,
    Timeline,
    check_times,
    curves_reaching,
    kaplan_meier_summary,
    merge_near_ties,
    timeline,
    weighted_sets,
)

__all__ = [
    "Cox",
    "RiskSets",
    "Timeline",
    "check_times",
    "climb",
    "curvature_at",
    "curves_reaching",
    "kaplan_meier_summary",
    "merge_near_ties",
    "objective",
    "timeline",
    "weighted_sets",
]
