"""Risk sets, Kaplan–Meier summaries and prediction checks that the survival plugins share."""

from liketree_survival.kaplan_meier import kaplan_meier_summary
from liketree_survival.outcome import Outcome, merge_near_ties
from liketree_survival.prediction import check_times, curves_reaching
from liketree_survival.risk_set_sums import sum_over_risk_sets, sum_over_time_at_risk
from liketree_survival.risk_sets import RiskSets, Timeline, build_risk_sets, timeline, weighted_sets

__all__ = [
    "Outcome",
    "RiskSets",
    "Timeline",
    "build_risk_sets",
    "check_times",
    "curves_reaching",
    "kaplan_meier_summary",
    "merge_near_ties",
    "sum_over_risk_sets",
    "sum_over_time_at_risk",
    "timeline",
    "weighted_sets",
]
