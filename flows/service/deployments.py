"""Registers a collection's flows and their schedules with a Prefect server."""

import hashlib
import inspect
import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import ConcurrencyLimitStrategy, ConcurrencyOptions
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.exceptions import ObjectNotFound
from tzlocal import get_localzone_name

from ostend.errors import OstendError
from ostend.flows.service import unattended
from ostend.flows.service.jobs import JOBS, Job
from ostend.settings import When, read_settings
from ostend.storage.store import Store
from ostend.tasks.pools import VERSION


@dataclass(frozen=True)
class Deployment:
    job: str
    name: str  # flow/deployment, as Prefect's commands take it
    id: UUID
    schedule: When
    work_pool: str | None  # without one, `serve` carries out its runs


def deploy(
    client: SyncPrefectClient,
    store: Store,
    work_pool: str | None = None,
    leave_pooled: bool = False,
    **cluster: Any,
) -> list[Deployment]:
    """Again after a change: it replaces what it registered before, and never adds to it."""
    if work_pool:
        try:
            client.read_work_pool(work_pool)
        except ObjectNotFound:
            raise OstendError(
                f"Prefect has no work pool {work_pool!r}. "
                "`prefect work-pool create --type process NAME` makes one."
            ) from None
    schedules, name, made = read_settings(store.folder).schedules, _name(store), []
    for job in JOBS.values():
        when, full_name = job.when(schedules), f"{unattended.unattended(job).name}/{name}"
        try:
            known = client.read_deployment_by_name(full_name)
        except ObjectNotFound:
            known = None
        if known and known.work_pool_name and leave_pooled:
            made.append(Deployment(job.name, full_name, known.id, when, known.work_pool_name))
            continue
        if known and known.work_pool_name and not work_pool:  # an update never takes a pool away
            client.delete_deployment(known.id)
        parameters = {"collection": str(store.folder), **cluster}
        number = _register(client, job, name, when, work_pool, parameters)
        made.append(Deployment(job.name, full_name, number, when, work_pool))
    return made


def _register(
    client: SyncPrefectClient,
    job: Job,
    name: str,
    when: When,
    work_pool: str | None,
    parameters: dict[str, Any],
) -> UUID:
    flow = unattended.unattended(job)
    taken = inspect.signature(flow.fn).parameters
    one_at_a_time = ConcurrencyOptions(collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)
    return client.create_deployment(
        client.create_flow(flow),
        name,
        version=VERSION,
        description=flow.description,
        tags=["ostend"],
        entrypoint=f"{unattended.__name__}.{job.name}",
        parameters={key: value for key, value in parameters.items() if key in taken and value is not None},
        parameter_openapi_schema=flow.parameters.model_dump_for_openapi(),
        schedules=[DeploymentScheduleCreate(schedule=_schedule(when))] if when else [],
        paused=False,
        work_pool_name=work_pool,
        concurrency_limit=1 if work_pool else None,
        concurrency_options=one_at_a_time if work_pool else None,
    )


def _schedule(when: timedelta | str) -> IntervalSchedule | CronSchedule:
    if isinstance(when, timedelta):
        return IntervalSchedule(interval=when, anchor_date=datetime.now(UTC))
    try:
        return CronSchedule(cron=when, timezone=get_localzone_name())
    except ValueError as error:
        raise OstendError(f"Prefect cannot use the cron line {when!r} in settings.toml: {error}") from None


def _name(store: Store) -> str:
    """A copy of a collection keeps its uid, so the path counts too."""
    identity = hashlib.sha256(os.fsencode(f"{store.state().uid}:{store.folder}")).hexdigest()[:8]
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', store.folder.stem).strip('-')[:40] or 'collection'}-{identity}"
