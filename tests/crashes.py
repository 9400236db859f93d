"""Jobs for a child process that kills itself at a chosen point: around a commit, or amid a write."""

import itertools
import os
import signal

from sqlalchemy.engine.default import DefaultDialect

from ostend import Collection
from ostend.storage.shelves import Folder


def ingest(collection, home):
    collection.add(home / "photos")


def record(collection, home):
    keys = collection.keys()
    for number in range(3):
        collection.record("ana", keys[0], keys[1:3], token=str(number))
        (home / f"acknowledged {number}").touch()


def learn(collection, home):
    collection.learn("ssem", 3)


def compact(collection, home):
    collection.maintain()
    collection.maintain()


def die_at(point, job, home):
    points = itertools.count()

    def perhaps_die():
        if next(points) == point:
            os.kill(os.getpid(), signal.SIGKILL)

    commit, put = DefaultDialect.do_commit, Folder.put

    def dying_commit(dialect, connection):
        wrote = connection.total_changes != connection.info.get("changes", 0)
        connection.info["changes"] = connection.total_changes
        if wrote:
            perhaps_die()
        commit(dialect, connection)
        if wrote:
            perhaps_die()

    def dying_put(shelf, group, files, **options):
        put(shelf, group, dict(list(files.items())[:1]))
        perhaps_die()
        put(shelf, group, files, **options)

    DefaultDialect.do_commit, Folder.put = dying_commit, dying_put
    job(Collection.open(home / "c"), home)
