"""A change of encoder: every image is encoded anew while the old encoder serves, and one commit switches."""

from dataclasses import dataclass

from ostend.encoders import EncoderSpec, fetch_weights
from ostend.errors import OstendError, some_of
from ostend.flows.extraction import Work
from ostend.flows.reindex import reindex
from ostend.flows.runner import Runner
from ostend.images.sources import Offline, open_source
from ostend.readers.vectors import Supply
from ostend.storage.leases import Lease, hold
from ostend.storage.library.encodings import (
    begin_change,
    commit_encoded,
    files_to_encode,
    give_up_change,
    keep_weights_folder,
    lacking,
    switch,
)
from ostend.storage.library.images import count_present
from ostend.storage.library.keys import image_ids, keys_of
from ostend.storage.library.readings import Skipped
from ostend.storage.library.segments import commit_segment
from ostend.storage.library.sources import read_sources
from ostend.storage.library.supplied import write_supplied
from ostend.storage.store import Store, read_state


@dataclass(frozen=True)
class Change:
    switched: bool  # false if the collection had this encoder already
    images: int  # in the results now
    left_out: list[Skipped]


def reencode(
    store: Store, runner: Runner, spec: EncoderSpec, supply: Supply | None = None, leave_out: bool = False
) -> Change:
    """Resumes where a run for the same encoder stopped. `supply` is for the encoder "vectors".

    With `leave_out`, images that get no vector leave the results, and do not stop the switch.
    """
    check_change(spec, supply is not None)
    with runner.run(store, "reencode") as lease:
        work = Work(store, runner, lease)
        with work.commit() as connection:
            state = read_state(connection)
            if supply or state.spec == spec:
                give_up_change(connection, state)
            if not supply and state.spec == spec:
                keep_weights_folder(connection, state.encoder, spec)
                return Change(False, count_present(connection), [])
            encoder = begin_change(connection, spec)
        if supply:
            change = _change_to_supplied(work, encoder, supply, leave_out)
        else:
            runner.stage("Encoding", _encode_lacking, work, "Encoding", encoder, spec)
            # Scans went on meanwhile. They wait only for this last short pass.
            with hold(store.catalog, "ingest") as scans_held:
                reasons = runner.stage("Catching up", _encode_lacking, work, "Catching up", encoder, spec)
                change = runner.stage("Switching", _switch, work, scans_held, encoder, reasons, leave_out)
    reindex(store, runner)
    return change


def check_change(spec: EncoderSpec, supplied: bool) -> None:
    if supplied == spec.reads_images:
        raise OstendError(
            "The encoder 'vectors', and no other, needs a file of vectors: --vectors (vectors= in Python)."
        )
    fetch_weights(spec)


def _change_to_supplied(work: Work, encoder: int, supply: Supply, leave_out: bool) -> Change:
    try:
        work.runner.stage("Reading vectors", _take_supplied, work, encoder, supply)
        with hold(work.store.catalog, "ingest") as scans_held:
            return work.runner.stage("Switching", _switch, work, scans_held, encoder, None, leave_out)
    except OstendError:  # There is nothing to resume: the next try brings its own file.
        with work.commit() as connection:
            give_up_change(connection, read_state(connection))
        raise


def _take_supplied(work: Work, encoder: int, supply: Supply) -> None:
    with work.store.catalog.read() as connection:
        image_of = dict(zip(supply.keys, image_ids(connection, supply.keys), strict=True))
    for names, segment in write_supplied(
        work.store.arrays, work.lease.token, supply.keys, supply.blocks, None
    ):
        with work.commit() as connection:
            commit_segment(
                connection, encoder, segment, {image_of[name]: row for row, name in enumerate(names)}
            )


def _encode_lacking(work: Work, stage: str, encoder: int, spec: EncoderSpec) -> dict[str, str]:
    """Returns what went wrong, by key or by the name of an offline source."""
    reasons, online = {}, set()
    with work.store.catalog.read() as connection:
        sources = read_sources(connection)
    for source in sources:
        try:
            open_source(source.location).check()
            online.add(source.location)
        except Offline:
            reasons[source.name] = "its source is offline"
    with work.store.catalog.read() as connection:
        files = files_to_encode(connection, lacking(connection, encoder), online)
    for batch in work.extracted(stage, files, spec, again=True):
        reasons |= {file.key: file.reason for file in batch.failures}
        with work.commit() as connection:
            commit_encoded(connection, encoder, batch)
    return reasons


def _switch(
    work: Work, scans_held: Lease, encoder: int, reasons: dict[str, str] | None, leave_out: bool
) -> Change:
    with work.commit() as connection:
        scans_held.confirm(connection)
        names = sorted(keys_of(connection, lacking(connection, encoder)).values())
        left = [Skipped(key, _reason(key, reasons)) for key in names]
        present = count_present(connection)
        if left and (not leave_out or len(left) == present):
            remedy = "Bring back what is lacking, or scan with `ostend add`, and run this again"
            if len(left) < present:
                remedy += "; or switch without them, with --leave-out (leave_out=True in Python)"
            raise OstendError(
                f"The encoder was not changed, as {len(left):,} of {present:,} images have no new vector: "
                f"{some_of([f'{file.key}: {file.reason}' for file in left])}. {remedy}."
            )
        switch(connection, encoder)
        return Change(True, present - len(left), left)


def _reason(key: str, reasons: dict[str, str] | None) -> str:
    """`reasons` is None where the vectors were supplied, and no file was read."""
    if reasons is None:
        return "it was given no vector"
    return reasons.get(key) or reasons.get(key.partition("/")[0], "it has no file")
