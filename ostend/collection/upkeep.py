"""Checking, repairing, compacting and backing up."""

import os
from typing import TYPE_CHECKING, Self

from ostend.collection.base import Part
from ostend.progress import Listener, ignore
from ostend.storage.store import Store
from ostend.storage.upkeep.backups import Backup, restore
from ostend.storage.upkeep.checking import Damage, find_damage

if TYPE_CHECKING:
    from ostend.flows.maintain import Maintained
    from ostend.flows.repair import Repair


class Upkeep(Part):
    def check(self, progress: Listener = ignore) -> list[Damage]:
        """Verifies every checksum. An empty list means that all is sound."""
        return find_damage(self.store, progress)

    def repair(self, *, scheduler: str | None = None, workers: int | None = None) -> "Repair":
        """Takes what is damaged from the backup, or computes it again."""
        from ostend.flows.repair import repair
        from ostend.flows.runner import Runner

        with Runner(ignore, scheduler, workers) as runner:
            return repair(self.store, runner)

    def maintain(self, *, scheduler: str | None = None, workers: int | None = None) -> "Maintained":
        """Compacts small segments, and deletes arrays that nothing needs."""
        from ostend.flows.maintain import maintain
        from ostend.flows.runner import Runner

        with Runner(ignore, scheduler, workers) as runner:
            return maintain(self.store, runner)

    def backup(self, destination: str | os.PathLike[str] | None = None) -> Backup:
        """To the settings' `backup_folder` by default. It copies what is new, and is safe while in use."""
        from ostend.flows.backup import backup
        from ostend.flows.runner import Runner

        with Runner() as runner:
            return backup(self.store, runner, destination)

    @classmethod
    def from_backup(
        cls,
        backup: str | os.PathLike[str],
        path: str | os.PathLike[str],
        *,
        catalog_url: str | None = None,
        arrays_url: str | None = None,
    ) -> Self:
        """A new collection at `path`, from a backup's file or a folder's newest. `check` it afterwards."""
        restore(backup, path, catalog_url, arrays_url)
        return cls(Store.open(path))
