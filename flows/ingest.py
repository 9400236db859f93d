"""Ingest: brings the collection in line with its sources, doing only what is new."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ostend.flows.extraction import Work, is_network
from ostend.flows.reindex import reindex
from ostend.flows.runner import Runner
from ostend.images.sources import Listing, Offline, location_of, open_source, size_in
from ostend.storage.catalog import batches
from ostend.storage.library import inventory
from ostend.storage.library.encodings import commit_encoded, files_to_encode, show_redrawn, stale_images
from ostend.storage.library.identity import Intake, commit_batch, find_orphans, known_hashes, known_sizes
from ostend.storage.library.images import note_new_vectors
from ostend.storage.library.readings import Batch, File, Reading, Skipped
from ostend.storage.library.scans import Scan, close_scan, compare, flag_vanished
from ostend.storage.library.sources import SourceRow, check_location, enrol, name_for, note, read_sources
from ostend.storage.store import Store

MOST_WARNINGS = 20  # of one kind


@dataclass(frozen=True)
class Report:
    added: int  # new images
    recognised: int  # files that turned out to be a known image: moved, copied, retagged, or given its vector
    returned: int  # images that are back in the results
    removed: int  # images that left the results, as their files have gone or changed
    skipped: list[Skipped]  # every image file of the scanned sources that cannot be read
    other_files: dict[str, int]  # by type: "video", "RAW", ".txt"
    unreadable_folders: list[Skipped]  # and links; nothing under them was removed
    offline: list[Skipped]  # sources, by name; nothing of theirs was removed
    pending_removals: dict[str, int]  # images that wait for a confirmation, by source
    without_vector: list[str] = field(repr=False)  # pictures, in a collection of supplied vectors

    @property
    def warnings(self) -> list[str]:
        return [
            *(
                f"The source {s.key!r} is offline, and nothing of it was removed. {s.reason}"
                for s in self.offline
            ),
            *(
                f"{f.key!r} cannot be read, and nothing under it was removed: {f.reason}."
                for f in self.unreadable_folders[:MOST_WARNINGS]
            ),
            *(
                f"{count:,} images have vanished from the source {name!r}, and are still in the results. "
                "If that is meant, scan again with --confirm-removals (confirm_removals=True in Python)."
                for name, count in self.pending_removals.items()
            ),
        ]


def ingest(
    store: Store,
    runner: Runner,
    source: str | os.PathLike[str] | None = None,
    name: str | None = None,
    confirm_removals: bool = False,
) -> Report:
    """Scans `source`, or with None every source. Each batch is committed, so a killed run resumes."""
    with runner.run(store, "ingest") as lease:
        work, intake = Work(store, runner, lease), Intake(store.state())
        scans, offline = runner.stage("Scanning", _scan, work, _sources_to_scan(work, source, name))
        if source is not None and offline:
            raise Offline(
                f"The source {offline[0].key!r} is offline, and nothing was removed. {offline[0].reason}"
            )
        if to_read := [file for scan in scans for file in scan.to_read]:
            unknown, copies = runner.stage("Recognising", _recognise, work, intake, to_read)
            runner.stage("Encoding", _encode, work, intake, unknown, copies)
        runner.stage("Removing", _close, work, intake, scans, confirm_removals)
        failed = runner.stage("Refreshing", _refresh, work, intake, scans)
        report = _report(store, intake, scans, offline, failed)
    reindex(store, runner)
    return report


def check_source(known: list[SourceRow], source: str | os.PathLike[str], name: str | None) -> str:
    """Returns the source's name. One that is known may be offline, which is for its scan to record."""
    location = location_of(source)
    if all(location != other.location for other in known):
        check_location(location)
    return name_for(known, source, name)


def list_files(store: Store, source: SourceRow) -> Listing:
    """A collection that lies inside its source is no part of it."""
    return open_source(source.location).walk(source.name, (str(store.folder), str(store.arrays.shelf)))


def _sources_to_scan(work: Work, source: str | os.PathLike[str] | None, name: str | None) -> list[SourceRow]:
    with work.store.catalog.read() as connection:
        known = read_sources(connection)
    if source is None:
        return known
    name = check_source(known, source, name)
    if same := [other for other in known if other.name == name]:
        return same
    with work.commit() as connection:
        return [enrol(connection, name, location_of(source))]


def _scan(work: Work, sources: Sequence[SourceRow]) -> tuple[list[Scan], list[Skipped]]:
    scans, offline = [], []
    for source in sources:
        try:
            listing = list_files(work.store, source)
        except Offline as error:
            offline.append(Skipped(source.name, str(error)))
            with work.commit() as connection:
                note(connection, source, offline=True, trouble=str(error))
            continue
        with work.store.catalog.read() as connection:
            scans.append(compare(connection, source, listing))
        with work.commit() as connection:
            flag_vanished(connection, scans[-1])
    return scans, offline


def _recognise(work: Work, intake: Intake, files: Sequence[File]) -> tuple[list[File], list[Reading]]:
    """Commits the files whose bytes are known. Returns the rest, and apart from them their further copies."""
    sizes = Counter(size_in(file.stamp) for file in files)
    with work.store.catalog.read() as connection:
        intake.orphans = find_orphans(connection)
        telling = known_sizes(connection, sizes)
    if is_network(intake.state.spec):  # It is so slow that reading twice to find copies among new files pays.
        telling |= {size for size, count in sizes.items() if count > 1}
    firsts: dict[str | None, str] = {}
    copies: list[Reading] = []
    done: set[str] = set()
    for readings in work.hashed("Recognising", [file for file in files if size_in(file.stamp) in telling]):
        done.update(reading.file.key for reading in readings)
        for reading in _commit_known(work, intake, readings):
            if firsts.setdefault(reading.hash, reading.file.key) != reading.file.key:
                copies.append(reading)
    done.difference_update(firsts.values())
    return [file for file in files if file.key not in done], copies


def _commit_known(work: Work, intake: Intake, readings: Sequence[Reading]) -> list[Reading]:
    """Returns those that have to be decoded."""
    with work.commit() as connection:
        known = known_hashes(connection, intake.state, [r.hash for r in readings if r.hash]) | {None}
        commit_batch(connection, intake, Batch([reading for reading in readings if reading.hash in known]))
    return [reading for reading in readings if reading.hash not in known]


def _encode(work: Work, intake: Intake, files: Sequence[File], copies: Sequence[Reading]) -> None:
    for batch in work.extracted("Encoding", files, intake.state.spec):
        with work.commit() as connection:
            commit_batch(connection, intake, batch)
    if copies:  # What is left of them are copies of files that gave no picture.
        left = [reading.file for some in batches(copies) for reading in _commit_known(work, intake, some)]
        _encode(work, intake, left, ())


def _close(work: Work, intake: Intake, scans: Sequence[Scan], confirmed: bool) -> None:
    with work.commit() as connection:
        for scan in scans:
            intake.moves.update(close_scan(connection, intake.state, scan, confirmed))


def _refresh(work: Work, intake: Intake, scans: Sequence[Scan]) -> list[Skipped]:
    state = intake.state
    with work.store.catalog.read() as connection:
        files = files_to_encode(
            connection, stale_images(connection), {scan.source.location for scan in scans}
        )
    failed = []
    for batch in work.extracted("Refreshing", files, state.spec, again=True):
        failed += batch.failures
        with work.commit() as connection:
            encoded = commit_encoded(connection, state.encoder, batch)
            show_redrawn(connection, state.encoder)
            intake.moves.update(note_new_vectors(connection, state, encoded))
    return failed


def _report(
    store: Store, intake: Intake, scans: Sequence[Scan], offline: list[Skipped], failed: list[Skipped]
) -> Report:
    skipped, others, keyless, pending = {file.key: file for file in failed}, Counter[str](), [], {}
    with store.catalog.read() as connection:
        scanned = {scan.source.id for scan in scans}
        for source in (source for source in read_sources(connection) if source.id in scanned):
            unreadable, kinds = inventory.set_aside(connection, source)
            skipped |= {file.key: file for file in unreadable}
            others += kinds
            if not intake.state.spec.reads_images:
                keyless += inventory.without_vector(connection, source)
            if count := inventory.pending_removals(connection, source):
                pending[source.name] = count
    moves = Counter(intake.moves.values())
    folders = [folder for scan in scans for folder in scan.unreadable]
    return Report(
        added=intake.added,
        recognised=intake.recognised,
        returned=moves[1],
        removed=moves[-1],
        skipped=[skipped[key] for key in sorted(skipped)],
        other_files=dict(others.most_common()),
        unreadable_folders=folders,
        offline=offline,
        pending_removals=pending,
        without_vector=keyless,
    )
