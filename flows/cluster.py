"""Dask workers for a run: the user's own scheduler, or processes on this machine."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from unittest.mock import patch

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

from ostend.errors import OstendError

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)


@contextmanager
def connect(scheduler: str | None, workers: int | None) -> Iterator[Client]:
    if scheduler:
        try:
            client = Client(scheduler, set_as_default=False)
        except OSError as error:
            raise OstendError(f"No Dask scheduler answers at {scheduler}: {error}") from error
        with client:
            yield client
    else:
        with local_cluster(workers or CPU_COUNT) as cluster, Client(cluster, set_as_default=False) as client:
            yield client


@contextmanager
def local_cluster(workers: int) -> Iterator[LocalCluster]:
    """On loopback and behind TLS, since whoever reaches a scheduler can run code."""
    # A spawned process runs its parent's script again, unless that module's name is "__main__" itself.
    # Workers need nothing from it, and so the user's script needs no guard.
    unnamed_script = patch.object(
        sys.modules["__main__"], "__spec__", ModuleSpec("__main__", None), create=True
    )
    with unnamed_script, dask.config.set({"distributed.nanny.pre-spawn-environ": ONE_THREAD}):
        with patch.dict(os.environ):  # the nannies write their workers' variables into ours
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                protocol="tls",
                security=True,
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
            )
        with cluster:
            yield cluster
