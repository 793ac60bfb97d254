"""CART's classification and survival trees for liketree."""

from liketree_cart.exponential import ExponentialScaling
from liketree_cart.gini import Gini

__all__ = ["ExponentialScaling", "Gini"]
