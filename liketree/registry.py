"""The registered split statistics and subtree selectors, as import paths by name.

A class is imported on first use, so that listing the names does not load numba.
"""

STATISTICS = {
    "lrt": "liketree.model.statistics.likelihood_ratio:LikelihoodRatioStatistic",
    "wald": "liketree.model.statistics.wald:WaldStatistic",
    "coef": "liketree.model.statistics.coefficient:CoefficientStatistic",
    "score": "liketree.model.statistics.score:ScoreStatistic",
}

SELECTORS = {
    "permutation": "liketree.selection.permutation:PermutationSelector",
    "cv": "liketree.selection.cross_validation:CrossValidationSelector",
    "test": "liketree.selection.holdout:HoldoutSelector",
    "bootstrap": "liketree.selection.bootstrap:BootstrapSelector",
    "cp": "liketree.selection.cost_complexity:CostComplexitySelector",
    "1se": "liketree.selection.cost_complexity:OneStandardErrorSelector",
    "none": "liketree.selection.unpruned:UnprunedSelector",
}
