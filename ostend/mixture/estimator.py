"""scikit-learn's GaussianMixture on the kernel, for NumPy, Dask and Zarr arrays."""

import warnings
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, ClassVar, Self

import numpy as np
import sklearn.mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ostend.arrays import Floats, Ints
from ostend.mixture.em import run_em
from ostend.mixture.kernel import classify, expect, posterior
from ostend.mixture.parameters import Form, Mixture, MixtureError
from ostend.mixture.starts import first_statistics, given_parameters, sample, sample_size
from ostend.mixture.statistics import Statistics, maximise, total
from ostend.mixture.tables import MemoryTable, Table, is_stored, stored_table
from ostend.mixture.threads import serial_blas
from ostend.mixture.truncation import PROBE_ROWS, truncated_e_step

# A mixture, the mean log-likelihood at each step towards it, and whether those converged.
Outcome = tuple[Mixture, tuple[float, ...], bool]


class GaussianMixture(sklearn.mixture.GaussianMixture):
    """A Gaussian mixture fitted by EM, in memory bounded by one partition of rows.

    The parameters, attributes and methods are those of `sklearn.mixture.GaussianMixture`. `X` may also be
    a Dask or Zarr array of shape (n_samples, n_features); given a Dask array, the methods that return a
    value for each row return a lazy one. Fitted attributes are float64 whatever the input.

    One parameter is new. `truncation` is the log-likelihood a row, in nats, that an E-step may give up by
    scoring each row under a shortlist of components. 0.01 suits hundreds of full components; 0 is exact.
    """

    _parameter_constraints: ClassVar[dict] = {
        **sklearn.mixture.GaussianMixture._parameter_constraints,
        "truncation": sklearn.mixture.GaussianMixture._parameter_constraints["tol"],
    }

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: Form = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        truncation: float = 0.0,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.truncation = truncation

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keeps the best of `n_init` runs, or with `warm_start` carries on from the last fit."""
        self._validate_params()
        resumed = self.warm_start and hasattr(self, "converged_")
        table = self._table(X, reset=not resumed)
        if table.shape[0] < max(2, self.n_components):
            raise MixtureError(
                "Expected n_samples >= n_components and at least 2, "
                f"but got n_components = {self.n_components}, n_samples = {table.shape[0]}."
            )
        random = check_random_state(self.random_state)
        with serial_blas():
            if resumed:
                best = self._run(table, self._mixture(), self.lower_bound_)
            else:
                runs = (self._run(table, self._start(table, random), -np.inf) for _ in range(self.n_init))
                best = max(runs, key=lambda run: run[1][-1:])
            self._keep(*best)
        if not self.converged_ and self.max_iter > 0:
            message = "The best start did not converge. Raise max_iter or tol, or try other init_params."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Any:
        return self.fit(X).predict(X)

    def predict(self, X: Any) -> Any:
        """(n_samples,) each row's likeliest component."""
        step = partial(_labels, self._mixture())
        return self._table(X).map_rows(step)

    def predict_proba(self, X: Any) -> Any:
        """(n_samples, n_components) each row's memberships."""
        step = partial(_memberships, self._mixture())
        return self._table(X).map_rows(step)

    def score_samples(self, X: Any) -> Any:
        """(n_samples,) each row's log-likelihood."""
        step = partial(_likelihoods, self._mixture())
        return self._table(X).map_rows(step)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood."""
        likelihood, rows = self._log_likelihood(X)
        return likelihood / rows

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion: lower is better."""
        likelihood, rows = self._log_likelihood(X)
        return float(self._mixture().free_parameters * np.log(rows) - 2 * likelihood)

    def aic(self, X: Any) -> float:
        """Akaike's information criterion: lower is better."""
        likelihood, _ = self._log_likelihood(X)
        return 2 * self._mixture().free_parameters - 2 * likelihood

    def __sklearn_tags__(self) -> Any:
        return replace(super().__sklearn_tags__(), array_api_support=False)

    def _table(self, X: Any, reset: bool = False) -> Table:
        if not is_stored(X):
            return MemoryTable(validate_data(self, X, dtype=[np.float64, np.float32], reset=reset))
        table = stored_table(X)
        validate_data(self, np.empty((1, table.shape[1])), reset=reset, skip_check_array=True)
        return table

    def _start(self, table: Table, random: np.random.RandomState) -> Mixture:
        form, components = self.covariance_type, self.n_components
        inits = self.weights_init, self.means_init, self.precisions_init
        given = given_parameters(*inits, components, table.shape[1], form)
        if len(given) == len(inits):
            return Mixture(**given, form=form)
        rows = sample(table, sample_size(components, table.shape[1]), random)
        drawn = maximise(first_statistics(rows, components, form, self.init_params, random), self.reg_covar)
        return Mixture(**{**vars(drawn), **given})

    def _run(self, table: Table, start: Mixture, previous: float) -> Outcome:
        if self.max_iter == 0:
            return start, (), False
        iterations = count(1)
        probe = sample(table, PROBE_ROWS, np.random.RandomState(0)) if self.truncation else None

        def e_step(mixture: Mixture) -> list[Statistics]:
            if probe is None:
                statistics = table.reduce(partial(expect, mixture=mixture), total)
            else:
                statistics = table.reduce(truncated_e_step(mixture, probe, self.truncation), total)
            if (iteration := next(iterations)) % self.verbose_interval == 0 and self.verbose:
                print(
                    f"  Iteration {iteration}: lower bound {statistics.log_likelihood / statistics.rows:.5f}"
                )
            return [statistics]

        m_step = partial(maximise, regularisation=self.reg_covar)
        fit = run_em(
            e_step, start, m_step, max_iterations=self.max_iter, tolerance=self.tol, previous=previous
        )
        if self.verbose:
            verdict = "converged" if fit.converged else "did not converge"
            print(f"Initialization {verdict}: lower bound {fit.history[-1]:.5f}")
        return fit.mixture, fit.history, fit.converged

    def _keep(self, mixture: Mixture, history: tuple[float, ...], converged: bool) -> None:
        self.precisions_cholesky_, self.precisions_ = mixture.whitening, mixture.precisions
        self.weights_, self.means_, self.covariances_ = mixture.weights, mixture.means, mixture.covariances
        self.converged_, self.n_iter_ = converged, len(history)
        self.lower_bounds_, self.lower_bound_ = list(history), history[-1] if history else -np.inf

    def _mixture(self) -> Mixture:
        check_is_fitted(self, "means_")
        return Mixture(self.weights_, self.means_, self.covariances_, self.covariance_type)

    def _log_likelihood(self, X: Any) -> tuple[float, int]:
        step = partial(_summed_likelihood, self._mixture())
        table = self._table(X)
        return table.reduce(step, sum), table.shape[0]


def _labels(mixture: Mixture, rows: Floats) -> Ints:
    return classify(rows, mixture)[0]


def _memberships(mixture: Mixture, rows: Floats) -> Floats:
    return posterior(rows, mixture)[0]


def _likelihoods(mixture: Mixture, rows: Floats) -> Floats:
    return classify(rows, mixture)[1]


def _summed_likelihood(mixture: Mixture, rows: Floats) -> float:
    return float(_likelihoods(mixture, rows).sum())
