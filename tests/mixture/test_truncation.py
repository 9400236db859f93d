import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

from ostend.mixture import GaussianMixture
from ostend.mixture.kernel import expect
from ostend.mixture.parameters import MixtureError
from ostend.mixture.truncation import truncated_e_step
from tests.mixture.cases import blobs


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("loss", [0.05, 0.005])
def test_gives_up_some_likelihood_but_no_more_than_allowed(dtype, loss):
    data, mixture = blobs(8000, 5, 200, 3, dtype=dtype)
    exact, truncated = expect(data, mixture), truncated_e_step(mixture, data, loss)(data)
    assert loss / 10 < (exact.log_likelihood - truncated.log_likelihood) / len(data) <= loss
    assert abs(truncated.counts - exact.counts).sum() < 2 * loss * len(data)


@pytest.mark.parametrize(("form", "apart"), [("full", 0.1), ("full", 1e9), ("diag", 3)])
def test_is_exact_where_shortlists_will_not_do(form, apart):
    data, mixture = blobs(2000, 5, 60, apart, form)
    assert truncated_e_step(mixture, data, 0.01)(data).log_likelihood == expect(data, mixture).log_likelihood


def test_nan_outside_the_probe_is_refused():
    data, mixture = blobs(2000, 5, 60, 9)
    data[-1] = np.nan
    with pytest.raises(MixtureError, match="NaN"):
        truncated_e_step(mixture, data[:500], 0.01)(data)


def test_a_truncated_fit_is_as_likely_as_the_exact_one_whatever_the_partitioning():
    data, _ = blobs(12000, 5, 100, 4)
    exact = GaussianMixture(100, random_state=0).fit(data)
    truncated = GaussianMixture(100, random_state=0, truncation=0.01).fit(data)
    chunked = GaussianMixture(100, random_state=0, truncation=0.01).fit(da.from_array(data, (5000, 5)))
    assert truncated.lower_bounds_[0] < exact.lower_bounds_[0]
    assert truncated.score(data) == pytest.approx(exact.score(data), rel=1e-3)
    assert_allclose(chunked.means_, truncated.means_, atol=1e-7)
