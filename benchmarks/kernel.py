"""One full-covariance EM iteration against scikit-learn and pomegranate, and truncated against exact.

All get the same cores, type, start and iteration count, and must reach the same likelihood. Ostend's time
is a whole `fit`, checks included, over its iterations. A peer's is its fastest bare iteration, and
pomegranate's is at the better of two batch sizes.
"""

import argparse
import warnings
from math import isclose

import numpy as np
import sklearn.mixture
import torch
from pomegranate.distributions import Normal
from pomegranate.gmm import GeneralMixtureModel
from sklearn.exceptions import ConvergenceWarning

from benchmarks.timing import Result, best_of, print_table
from ostend.arrays import Floats
from ostend.mixture import GaussianMixture

SCORED_ROWS = 20_000
# A mean's typical distance from the origin, in deviations of a component. With overlapping
# components every membership counts, which is the kernel's slowest case.
LAYOUTS = {"apart": 12.0, "overlapping": 2.0}


def problem(rows: int, width: int, count: int, spread: float, dtype: type) -> tuple[Floats, dict]:
    """Rows from a random mixture, and the settings that start a fit near it."""
    random = np.random.default_rng(0)
    means = random.normal(size=(count, width)) * spread / np.sqrt(width)
    data = random.standard_normal((rows, width), dtype)
    for mean, members in zip(means, np.array_split(random.permutation(rows), count), strict=True):
        shear = np.eye(width) + random.normal(size=(width, width)) * 0.1 / np.sqrt(width)
        data[members] = data[members] @ shear + mean
    return data, {
        "n_components": count,
        "tol": 0,
        "max_iter": 2 if rows > 1000 else 20,
        "reg_covar": 0,  # pomegranate has none
        "weights_init": np.full(count, 1 / count),
        "means_init": (means + random.normal(size=means.shape) * 0.1).astype(dtype),
        "precisions_init": np.tile(np.eye(width, dtype=dtype), (count, 1, 1)),
    }


def ostend(data: Floats, settings: dict, runs: int = 3) -> tuple[float, float]:
    """Seconds an iteration and the mean log-likelihood reached, as for each peer."""
    model = GaussianMixture(**settings)
    return best_of(lambda: model.fit(data), runs) / model.max_iter, model.score(data[:SCORED_ROWS])


def scikit_learn(data: Floats, settings: dict) -> tuple[float, float]:
    # Its own two steps: `fit` would add a last E-step that an iteration does not need.
    model = sklearn.mixture.GaussianMixture(**settings)
    model._initialize(data, None)
    model.weights_ = model.weights_.astype(data.dtype)
    seconds = best_of(lambda: model._m_step(data, model._e_step(data)[1]), model.max_iter)
    return seconds, model.score(data[:SCORED_ROWS])


@torch.inference_mode()
def pomegranate(data: Floats, settings: dict, batch: int) -> tuple[float, float]:
    rows = torch.from_numpy(data)
    identity = torch.eye(data.shape[1], dtype=rows.dtype)
    normals = [
        Normal(torch.tensor(mean), identity.clone(), check_data=False) for mean in settings["means_init"]
    ]
    priors = torch.tensor(settings["weights_init"], dtype=rows.dtype)
    model = GeneralMixtureModel(normals, priors, check_data=False)

    def iterate() -> None:
        for part in rows.split(batch):
            model.summarize(part)
        model.from_summaries()

    return best_of(iterate, settings["max_iter"]), float(model.log_probability(rows[:SCORED_ROWS]).mean())


def against_peers(rows: int, width: int, count: int, layout: str, dtype: type, target: float) -> Result:
    data, settings = problem(rows, width, count, LAYOUTS[layout], dtype)
    seconds, likelihood = ostend(data, settings)
    peers = {"scikit-learn": scikit_learn(data, settings)}
    for batch in {rows, min(rows, 8192)}:
        peers[f"pomegranate in batches of {batch:,}"] = pomegranate(data, settings, batch)
    for name, (_, theirs) in peers.items():
        if not isclose(likelihood, theirs, rel_tol=1e-4):
            raise SystemExit(f"{name} reached a log-likelihood of {theirs}, and Ostend {likelihood}.")
    fastest = min(peers, key=lambda name: peers[name])
    case = f"{rows:,} x {width}, {count} components {layout}, {dtype.__name__}; {fastest}"
    return Result(case, seconds, peers[fastest][0], at_least=target)


def truncation(rows: int, count: int) -> list[Result]:
    data, settings = problem(rows, 22, count, 8.0, np.float32)
    seconds, likelihood = ostend(data, {**settings, "truncation": 0.01}, runs=2)
    exact_seconds, exact = ostend(data, settings, runs=1)
    case = f"{rows:,} x 22, {count:,} components, truncated; its exact form"
    return [
        Result(case, seconds, exact_seconds, at_least=5),
        Result("The same, minus the mean log-likelihood", -likelihood, -exact, at_most=1.001, unit="nats"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the large cases' rows, for a quick trial")
    parser.add_argument("--dtype", choices=["float32", "float64"], default="float32")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    dtype = getattr(np, arguments.dtype)
    sizes = [(int(200_000 * arguments.scale), 22, 50, 15), (int(100_000 * arguments.scale), 64, 50, 5)]
    sizes += [(1000, 22, 5, 1), (1000, 2, 3, 1)]
    results = [against_peers(*size, layout, dtype, target) for *size, target in sizes for layout in LAYOUTS]
    print_table(results + truncation(int(1_000_000 * arguments.scale), int(1000 * arguments.scale)))


if __name__ == "__main__":
    main()
