"""The reindex pipeline: lays out the images that came since the last fit, with no refit."""

from dataclasses import asdict, replace

import numpy as np
from sqlalchemy import func, select

from ostend.flows.runner import Runner
from ostend.flows.workbench import workbench
from ostend.learning.methods import DEFAULT_METHOD
from ostend.learning.plain import PlainNeighbours
from ostend.storage.models.rounds import Basis
from ostend.storage.schema.library import images
from ostend.storage.store import Store, read_state
from ostend.tasks.candidates import load_model
from ostend.tasks.publishing import draft_version
from ostend.tasks.snapshot import read_standing

# Each process that searches describes the images outside the index once, and holds them in memory.
MOST_LOOSE = 5_000
MOST_LOOSE_UNLEARNED = 100_000


def needs_reindex(store: Store) -> bool:
    with store.catalog.read() as connection:
        standing = read_standing(connection)
        since = standing.live.basis.generation if standing.live else -1
        loose = connection.execute(
            select(func.count()).where(images.c.changed > since, images.c.present)
        ).scalar_one()
    return not standing.state.held and loose > (MOST_LOOSE if standing.live else MOST_LOOSE_UNLEARNED)


def reindex(store: Store, runner: Runner) -> int | None:
    """The new version: the live model, or plain neighbours, over today's images. None if there is no need."""
    if not needs_reindex(store):
        return None
    with workbench(store, runner, "reindex") as bench:
        if bench is None:
            return None
        state, live = bench.snapshot.standing.state, bench.snapshot.standing.live
        if live and live.files:
            model = load_model(store.arrays, live.basis.method, live.files.model)
            basis = replace(live.basis, generation=state.generation)
            draft = bench.index_after(live, model, np.empty(0, int), live.files.model)
        else:
            model, space = PlainNeighbours(), bench.todays_space()
            basis = Basis(DEFAULT_METHOD, state.encoder, asdict(space), 0, state.generation)
            draft = draft_version(
                store.arrays, model, bench.build_index(model, space, bench.store_model(model)), None, ()
            )
        with store.catalog.write() as connection:
            bench.lease.confirm(connection)
            now = read_state(connection)
            if (now.encoder, now.live_version, now.held) != (state.encoder, state.live_version, False):
                return None
            return draft.commit(
                connection,
                basis,
                live.candidate if live else "plain",
                "New images were indexed, with no refit.",
            )
