"""Survival likelihoods for non-proportional hazards."""

from liketree_nph.likelihood import Concordance, WeightedCox

__all__ = ["Concordance", "WeightedCox"]
