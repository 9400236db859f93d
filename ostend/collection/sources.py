"""A collection's sources and files: scanning them, and reading pictures back."""

import logging
import os
from typing import TYPE_CHECKING, Any

from ostend.collection.base import Part, key_list
from ostend.encoders import spec_for
from ostend.errors import OstendError
from ostend.images.sources import location_of
from ostend.progress import Listener, ignore
from ostend.readers.text import FilePath
from ostend.readers.vectors import read_vectors
from ostend.storage.leases import hold
from ostend.storage.library.inventory import SourceStatus, set_aside, source_statuses
from ostend.storage.library.keys import image_ids
from ostend.storage.library.readings import Skipped
from ostend.storage.library.scans import forget_source
from ostend.storage.library.sources import check_location, point_at, read_sources, source_named
from ostend.storage.library.thumbnails import FileFacts, read_file_facts, read_original, read_thumbnails
from ostend.storage.store import read_state

if TYPE_CHECKING:
    from ostend.flows.ingest import Report
    from ostend.flows.reencode import Change

log = logging.getLogger(__name__)


class Sources(Part):
    def add(
        self,
        source: str | os.PathLike[str] | None = None,
        name: str | None = None,
        *,
        confirm_removals: bool = False,
        progress: Listener = ignore,
        scheduler: str | None = None,
        workers: int | None = None,
    ) -> "Report":
        """Scans a folder or s3://bucket/prefix, or with no `source` all that the collection has.

        It does only what is new, and a run that was cut short resumes. `name` starts the keys of a new
        source, and defaults to the folder's own. When much of a source has vanished, its images stay in the
        results until a scan with `confirm_removals`.
        """
        from ostend.flows.ingest import ingest
        from ostend.flows.runner import Runner

        if source is None and name is not None:
            raise OstendError("A name belongs to a source: give the folder too.")
        if not isinstance(source, str | os.PathLike | None):
            raise OstendError(
                f"A source is one folder or bucket, not {type(source).__name__}. Add each in turn."
            )
        with Runner(progress, scheduler, workers) as runner:
            report = ingest(self.store, runner, source, name, confirm_removals)
        for warning in report.warnings:
            log.warning(warning)
        return report

    def sources(self) -> list[SourceStatus]:
        with self.store.catalog.read() as connection:
            return source_statuses(connection)

    def skipped(self) -> list[Skipped]:
        """Every image file that could not be read at its source's last scan."""
        with self.store.catalog.read() as connection:
            return [file for source in read_sources(connection) for file in set_aside(connection, source)[0]]

    def move_source(self, name: str, location: str | os.PathLike[str]) -> None:
        """Points a source at where its files are now. Keys and marks stay, and nothing is encoded again."""
        location = location_of(location)
        check_location(location)
        with hold(self.store.catalog, "ingest"), self.store.catalog.write() as connection:
            point_at(connection, name, location)

    def forget_source(self, name: str) -> int:
        """Takes a source's images out of the results, and returns how many. Their marks are kept."""
        with hold(self.store.catalog, "ingest"), self.store.catalog.write() as connection:
            return forget_source(connection, read_state(connection), source_named(connection, name))

    def change_encoder(
        self,
        encoder: str,
        metric: str | None = None,
        *,
        vectors: FilePath | None = None,
        keys: FilePath | None = None,
        leave_out: bool = False,
        progress: Listener = ignore,
        scheduler: str | None = None,
        workers: int | None = None,
        **settings: Any,
    ) -> "Change":
        """Encodes every image anew, and then switches at once. Until then the old encoder serves.

        Every mark is kept, and `learn` makes a model of them again. A run that was cut short resumes.
        Images whose files cannot be read stop the switch, unless `leave_out` lets them leave the results.
        For the encoder "vectors", `vectors` and `keys` are files as for `import_vectors`.
        """
        from ostend.flows.reencode import reencode
        from ostend.flows.runner import Runner

        spec, supply = spec_for(encoder, metric, **settings), read_vectors(vectors, keys) if vectors else None
        with Runner(progress, scheduler, workers) as runner:
            return reencode(self.store, runner, spec, supply, leave_out)

    def thumbnail(self, key: str) -> bytes | None:
        """A JPEG of at most 256 pixels a side. None for a supplied vector with no file."""
        image = self._image_of(key)
        return read_thumbnails(self.store, [image]).get(image)

    def large_view(self, key: str) -> bytes | None:
        """A JPEG of at most 1,600 pixels a side, or the thumbnail while the file cannot be read."""
        from ostend.images.thumbnails import large_view

        try:
            return large_view(self.original(key), self.store.state().spec.picture)
        except OstendError:
            return self.thumbnail(key)

    def original(self, key: str) -> bytes:
        """The bytes of the image's file, from its source."""
        return read_original(self.store, self._image_of(key))

    def file_facts(self, key: str) -> FileFacts | None:
        """The hash, size, width, height and date of the image's file. None for a vector with no file."""
        image = self._image_of(key)
        with self.store.catalog.read() as connection:
            return read_file_facts(connection, [image]).get(image)

    def _image_of(self, key: str) -> int:
        with self.store.catalog.read() as connection:
            return image_ids(connection, key_list([key]))[0]
