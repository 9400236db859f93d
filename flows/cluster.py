"""Dask workers for a run: local processes, those of a running `serve`, SLURM jobs or the user's own."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from distributed import Client, Security

from ostend.errors import OstendError
from ostend.flows.local_workers import ON_THIS_MACHINE, LocalWorkers, standing_workers
from ostend.flows.service.home import find_served
from ostend.settings import LOCAL, SLURM, Cluster
from ostend.tasks.pools import OnDask

CONNECT_S = 15
log = logging.getLogger(__name__)


@contextmanager
def connect(cluster: Cluster, collection: Path | None = None) -> Iterator[OnDask]:
    """Leaving it stops the workers that it started."""
    standing = standing_workers.get()
    if cluster.scheduler == SLURM:
        from ostend.flows.slurm import slurm_workers

        with slurm_workers(cluster.workers, collection) as pool:
            yield pool
    elif cluster.scheduler != LOCAL:
        with _own_scheduler(cluster, collection or Path()) as client:
            if not client.nthreads():
                log.warning("The Dask scheduler %s has no workers yet. Waiting for some.", cluster.scheduler)
            yield OnDask(client)
    elif standing and cluster.workers in (None, standing.count):
        yield standing.pool()
    elif collection and (served := served_workers(cluster, collection)):
        with served:
            yield OnDask(served)
    else:
        with LocalWorkers(cluster.workers) as workers:
            yield workers.pool()


def served_workers(cluster: Cluster, collection: Path) -> Client | None:
    access = find_served(collection).workers_for(cluster.workers)
    if access is None:
        return None
    security = Security(
        tls_ca_file=access.certificate, tls_client_cert=access.certificate, tls_client_key=access.key
    )
    try:
        return Client(access.address, security=security, timeout=CONNECT_S, **ON_THIS_MACHINE)
    except OSError:  # it is being restarted
        return None


def _own_scheduler(cluster: Cluster, collection: Path) -> Client:
    """TLS files that the settings do not name come from Dask's own configuration."""
    where = cluster.scheduler
    named = {
        "tls_ca_file": cluster.tls_ca_file,
        "tls_client_cert": cluster.tls_cert,
        "tls_client_key": cluster.tls_key,
    }
    files = {name: collection / Path(file).expanduser() for name, file in named.items() if file}
    if missing := [file for file in files.values() if not file.is_file()]:
        raise OstendError(f"The TLS file {missing[0]}, which settings.toml names, is not there.")
    security = Security(**{name: str(file) for name, file in files.items()})
    if where.startswith("tls://") and not security.get_tls_config_for_role("client")["cert"]:
        raise OstendError(
            f"{where} needs tls_ca_file, tls_cert and tls_key under [cluster] in settings.toml."
        )
    scheduler_file = collection / Path(where).expanduser()
    if ":" not in where and not scheduler_file.is_file():
        raise OstendError(
            f"{where!r} is no scheduler. Give {LOCAL}, {SLURM}, an address such as tcp://head:8786, "
            "or a scheduler file."
        )
    found = {"address": where} if ":" in where else {"scheduler_file": str(scheduler_file)}
    try:
        return Client(**found, security=security, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise OstendError(
            f"The Dask scheduler {where} cannot be reached: {error.__cause__ or error}"
        ) from error
