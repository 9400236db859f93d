from typing import Any

from prefect import flow

from ostend.encoders import spec_for
from ostend.flows.reencode import Change, reencode
from ostend.flows.tracking import TrackedRunner
from ostend.readers.vectors import read_vectors
from ostend.storage.store import Store


@flow(name="ostend-reencode", persist_result=False)
def reencode_flow(
    collection: str,
    encoder: str,
    settings: dict[str, Any] | None = None,
    vectors: str | None = None,
    keys: str | None = None,
    leave_out: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
) -> Change:
    """Encode every image with another encoder, and switch to it at once."""
    spec, supply = spec_for(encoder, **settings or {}), read_vectors(vectors, keys) if vectors else None
    with TrackedRunner(scheduler, workers) as runner:
        return reencode(Store.open(collection), runner, spec, supply, leave_out)
