"""Generalized linear models, and the base class for log-likelihoods that sum over rows."""

from liketree_glm.binomial import Binomial
from liketree_glm.family import Classes, Family, Outcome, refuse_unless
from liketree_glm.gaussian import Gaussian
from liketree_glm.multinomial import Multinomial, likeliest, summarize_classes
from liketree_glm.negbin import NegativeBinomial
from liketree_glm.poisson import Poisson

__all__ = [
    "Binomial",
    "Classes",
    "Family",
    "Gaussian",
    "Multinomial",
    "NegativeBinomial",
    "Outcome",
    "Poisson",
    "likeliest",
    "refuse_unless",
    "summarize_classes",
]
