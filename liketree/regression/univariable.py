"""Univariable screening: one model per variable, with the covariates and one linear term."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtri

from liketree.data.dataset import Dataset
from liketree.data.external_variables import VariableBlock
from liketree.data.variables import SplitVariables
from liketree.likelihood.adapter import FitError, Likelihood
from liketree.model.divergence import DivergenceDetector
from liketree.model.fitted_model import MIN_SIZE_PER_COEFFICIENT, FittedModel
from liketree.numerics import Array, Refits, Span
from liketree.numerics.blocks import iterate_candidate_slices
from liketree.numerics.univariable_fits import compute_column_moments
from liketree.parallel.backend import BLOCK_TASK, TaskProfile
from liketree.parallel.executor import Executor

# The text of each code in a record's `note` field.
NOTE_BY_CODE = ("", "constant", "too few rows", "not estimable", "not converged")
_NO_NOTE, _CONSTANT, _TOO_FEW_ROWS, _NOT_ESTIMABLE, _NOT_CONVERGED = range(len(NOTE_BY_CODE))
_ESTIMATE_FIELDS = ("coef", "se", "margin", "p_value", "lrt_p_value")
_RECORD_DTYPE = np.dtype(
    [(name, float) for name in ("n", "sd", *_ESTIMATE_FIELDS)] + [("equation", int), ("note", int)]
)
_GENERIC_FITS_PER_TASK = 64
_BATCH_ELEMENTS_PER_TASK = 1 << 16


def fit_univariable_models(likelihood: Likelihood, dataset: Dataset, executor: Executor) -> Array:
    """Fit each split variable of `dataset` as a linear term, adjusted for the covariates.

    Returns:
        A record array with the table's variables followed by the external ones. Its fields are:

        - `n` and `sd`: the number and standard deviation of the observed values;
        - `coef`, `se` and `margin`: the coefficient, its standard error, and the half-width of its
          95% confidence interval, in the `equation` where its absolute value is largest;
        - `p_value` and `lrt_p_value`: the Wald and likelihood-ratio tests over all equations;
        - `note`: the code of the reason for a missing estimate, or 0.
    """
    independent_columns = Span(dataset.covariates, dataset.strata).kept
    covariates = dataset.covariates[:, independent_columns]
    base_dataset = replace(dataset.drop_variables(), covariates=covariates)
    fitter = _VariableFitter(likelihood, base_dataset, DivergenceDetector(likelihood, base_dataset))
    if likelihood.has_hook("fit_each"):
        task_size = max(1, _BATCH_ELEMENTS_PER_TASK // len(dataset))
        profile = BLOCK_TASK
    else:
        task_size = _GENERIC_FITS_PER_TASK
        profile = TaskProfile(is_interpreted=True, is_distributable=True)
    variables = dataset.variables
    indices = range(len(variables.names))
    tasks: list[SplitVariables | VariableBlock] = [
        variables.take(indices[start : start + task_size]) for start in indices[::task_size]
    ]
    tasks += dataset.external_blocks
    task_records = []
    with executor.track_progress("Screening", dataset.variable_count) as advance:
        for records in executor.map(fitter, tasks, profile):
            task_records.append(records)
            advance(len(records))
    return np.concatenate(task_records)


@dataclass(frozen=True)
class _VariableFitter:
    """A picklable function from a set of variables to their records.

    In its methods, `columns` is variables × rows, with NaN for a missing value.
    """

    likelihood: Likelihood
    dataset: Dataset
    divergence: DivergenceDetector

    def __call__(self, task: SplitVariables | VariableBlock) -> Array:
        variables = task if isinstance(task, SplitVariables) else task.load_variables()
        records = np.zeros(len(variables.names), _RECORD_DTYPE)
        for name in _ESTIMATE_FIELDS:
            records[name] = np.nan
        for batch in iterate_candidate_slices(len(records), len(self.dataset)):
            batch_records = records[batch]
            stop = batch.start + len(batch_records)
            columns = variables.get_values(batch.start, stop, self.dataset.row_ids)
            self._fill_records(columns, batch_records)
        records["note"][np.isnan(records["coef"]) & (records["note"] == _NO_NOTE)] = _NOT_ESTIMABLE
        return records

    def _fill_records(self, columns: Array, records: Array) -> None:
        records["n"], _, records["sd"] = compute_column_moments(columns)
        records["note"][self._has_too_few_rows(columns, records["n"])] = _TOO_FEW_ROWS
        records["note"][records["sd"] == 0] = _CONSTANT
        is_usable = records["note"] == _NO_NOTE
        if not is_usable.any():
            return
        usable_columns = columns if is_usable.all() else columns[is_usable]
        usable_records = records[is_usable]
        if self.likelihood.has_hook("fit_each"):
            self._fit_batch(usable_columns, usable_records)
        else:
            self._fit_separate_models(usable_columns, usable_records)
        records[is_usable] = usable_records

    def _has_too_few_rows(self, columns: Array, observed_counts: Array) -> Array:
        """Return whether each variable has so few observed events that a fit could be perfect."""
        dataset = self.dataset
        coefficient_count = dataset.covariates.shape[1] + 2
        min_size = min(MIN_SIZE_PER_COEFFICIENT * coefficient_count, dataset.effective_size / 2)
        # Only a variable with this many missing values can fall below `min_size`.
        needs_count = len(dataset) - observed_counts > dataset.effective_size - min_size
        observed_mask = ~np.isnan(columns[needs_count])
        if dataset.events is not None:
            observed_mask = observed_mask[:, dataset.events > 0]
        has_too_few_rows = np.zeros(len(columns), bool)
        has_too_few_rows[needs_count] = observed_mask.sum(axis=1) < min_size
        return has_too_few_rows

    def _fit_batch(self, columns: Array, records: Array) -> None:
        """Fill `records` from one call of the `fit_each` hook."""
        likelihood, dataset = self.likelihood, self.dataset
        refits = likelihood.call_hook(
            "fit_each", design=dataset.covariates, columns=columns, **dataset.hook_arguments
        )
        expected_shape = (len(columns), 1)
        if not isinstance(refits, Refits) or refits.coef.shape != expected_shape:
            actual = refits.coef.shape if isinstance(refits, Refits) else type(refits).__name__
            raise likelihood.create_plugin_error(
                "must return Refits of one coefficient from `fit_each`; "
                f"expected coef of shape {expected_shape}, got {actual}"
            )
        variance = refits.cov[:, 0, 0]
        column_variance = records["sd"] ** 2 if likelihood.per_unit else 1.0
        is_divergent = self.divergence.find_divergent_coefficients(variance, column_variance)
        records["se"] = np.sqrt(np.where((variance > 0) & ~is_divergent, variance, np.nan))
        records["coef"] = refits.coef[:, 0] + 0 * records["se"]  # propagates NaN from `se`
        records["margin"] = ndtri(0.975) * records["se"]
        records["p_value"] = chdtrc(1, (records["coef"] / records["se"]) ** 2)
        records["lrt_p_value"] = self._compute_lrt_p_value(refits.lrt, refits.df)
        records["note"] = np.where(np.isnan(refits.lrt), _NOT_CONVERGED, _NO_NOTE)

    def _fit_separate_models(self, columns: Array, records: Array) -> None:
        """Fill `records` with the `fit` hook, on the rows in which each variable is observed."""
        likelihood = self.likelihood
        shared_null_model = None  # of all variables without missing values
        for column, record in zip(columns, records, strict=True):
            try:
                if record["n"] == len(column):
                    dataset = self.dataset
                    shared_null_model = shared_null_model or self._fit_null_model(dataset)
                    null_model = shared_null_model
                else:
                    observed_mask = ~np.isnan(column)
                    dataset, column = self.dataset.take(observed_mask), column[observed_mask]
                    null_model = self._fit_null_model(dataset)
                design = np.column_stack([dataset.covariates, column])
                model = FittedModel.fit_design(likelihood, dataset, design)
            except FitError:
                record["note"] = _NOT_CONVERGED
                continue
            if len(model.independent_columns) > len(null_model.independent_columns):
                self._record_estimates(null_model, model, record)

    def _fit_null_model(self, dataset: Dataset) -> FittedModel:
        return FittedModel.fit_design(self.likelihood, dataset, dataset.covariates)

    def _record_estimates(self, null_model: FittedModel, model: FittedModel, record: Array) -> None:
        """Fill `record` for the last column of `model`.

        The Wald statistic W = β′V⁻¹β of its k coefficients is referred to χ²(k), or W / k to an F
        distribution if the fit has residual degrees of freedom.
        """
        tested_columns = [len(null_model.independent_columns)]
        lrt, lrt_df = self.likelihood.compute_nested_lrt(null_model.fit, model.fit, tested_columns)
        record["lrt_p_value"] = self._compute_lrt_p_value(lrt, lrt_df)
        column_variance = float(record["sd"]) ** 2 if self.likelihood.per_unit else 1.0
        coef, se = (values[-1] for values in model.get_estimates(self.divergence, column_variance))
        if np.isnan(coef).any():
            return

        assert model.fit.cov is not None
        df, residual_df = len(coef), model.fit.residual_df
        if df > 1:
            wald = coef @ np.linalg.solve(model.fit.cov[-df:, -df:], coef)
        else:
            wald = (coef[0] / se[0]) ** 2
        if residual_df is None:
            record["p_value"] = chdtrc(df, wald)
        else:
            record["p_value"] = fdtrc(df, residual_df, wald / df)
        equation_index = np.abs(coef).argmax()
        record["equation"] = equation_index
        record["coef"] = coef[equation_index]
        record["se"] = se[equation_index]
        record["margin"] = model.critical_value * se[equation_index]

    def _compute_lrt_p_value(self, statistic: Array | float, df: Array | float) -> Array | float:
        return chdtrc(df, np.maximum(statistic, 0.0)) if self.likelihood.chi_square else np.nan
