"""Data, and a naive E-step on SciPy to hold the kernel to."""

import numpy as np
from scipy.special import logsumexp, xlogy
from scipy.stats import multivariate_normal

from ostend.mixture.parameters import Mixture

FORMS = ["full", "tied", "diag", "spherical"]


def blobs(rows=600, width=4, count=3, apart=3.0, form="full", dtype=np.float64, seed=0):
    """Rows, and a mixture that roughly fits them."""
    random = np.random.default_rng(seed)
    means = random.normal(size=(count, width)) * apart
    shear = np.eye(width) + random.normal(size=(count, width, width)) * 0.3 / np.sqrt(width)
    labels = random.integers(count, size=rows)
    data = random.normal(size=(rows, width))
    for c in range(count):
        data[labels == c] = data[labels == c] @ shear[c] + means[c]
    full = shear.mT @ shear
    diagonals = np.diagonal(full, axis1=1, axis2=2)
    covariances = {"full": full, "tied": full[0], "diag": diagonals, "spherical": diagonals[:, 0]}[form]
    return data.astype(dtype), Mixture(random.dirichlet(np.full(count, 9.0)), means, covariances, form)


def naive_log_densities(rows, mixture):
    covariances = [mixture.covariances] * len(mixture) if mixture.form == "tied" else mixture.covariances
    pairs = zip(mixture.means, covariances, strict=True)
    return np.column_stack([multivariate_normal(*pair).logpdf(rows) for pair in pairs])


def naive_posterior(log_joint):
    """Memberships, row log-likelihoods and the sum of tau log tau."""
    likelihoods = logsumexp(log_joint, axis=1)
    memberships = np.exp(log_joint - likelihoods[:, None])
    return memberships, likelihoods, xlogy(memberships, memberships).sum()


def assert_moments(statistics, rows, memberships, tolerance=1e-9):
    rows = rows.astype(np.float64)
    counts = memberships.sum(axis=0)
    means = np.stack([np.average(rows, axis=0, weights=column) for column in memberships.T])
    full = np.stack([np.cov(rows.T, aweights=column, bias=True) * column.sum() for column in memberships.T])
    diagonals = np.diagonal(full, axis1=1, axis2=2)
    scatter = {"full": full, "tied": full.sum(axis=0)}.get(statistics.form, diagonals)
    assert statistics.rows == len(rows)
    np.testing.assert_allclose(statistics.counts, counts, rtol=tolerance)
    np.testing.assert_allclose(statistics.means, means, rtol=1e-13, atol=tolerance * 10)
    np.testing.assert_allclose(statistics.scatter, scatter, atol=tolerance * abs(scatter).max())
