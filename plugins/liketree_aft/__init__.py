"""Accelerated failure time models for liketree."""

from liketree_aft.distributions import Lognormal, Weibull

__all__ = ["Lognormal", "Weibull"]
