"""Adapters that turn a statsmodels likelihood model or GLM family into a liketree plugin."""

from liketree_statsmodels.factory import from_statsmodels

__all__ = ["from_statsmodels"]
