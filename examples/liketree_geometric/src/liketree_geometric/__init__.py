"""A geometric likelihood for the number of attempts until a first success.

An example of such an outcome is the number of cycles until a pregnancy. Each module implements the
same model:

- `minimal`: only the `fit` hook.
- `complete`: adds outcome validation, weights, a summary, predictions and a risk.
- `fast`: the same features, with compiled derivatives for the exact split search.
"""
