import os
import shutil
import socket
import time

import numpy as np
import pytest

from ostend import Collection, OstendError
from ostend.storage.hosts import FRESH_S, MARKERS
from tests.clusters import collection_of


def on_another_host(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "node-17")


def test_a_second_host_is_refused_until_the_first_has_closed(tmp_path, monkeypatch):
    first = collection_of(tmp_path / "c", np.eye(3))
    assert len(Collection.open(tmp_path / "c")) == 3
    on_another_host(monkeypatch)
    with pytest.raises(OstendError, match=r"open on the host .*PostgreSQL"):
        Collection.open(tmp_path / "c")
    assert len(Collection.open(shutil.copytree(tmp_path / "c", tmp_path / "copy"))) == 3
    first.close()
    assert len(Collection.open(tmp_path / "c")) == 3


def test_a_crashed_host_keeps_nobody_out_for_long(tmp_path, monkeypatch):
    first = collection_of(tmp_path / "c", np.eye(3))
    for marker in (first.path / MARKERS).iterdir():
        os.utime(marker, (0, marker.stat().st_mtime - FRESH_S - 1))
    on_another_host(monkeypatch)
    assert len(Collection.open(tmp_path / "c")) == 3


def test_a_laptop_that_is_renamed_does_not_keep_itself_out(tmp_path, monkeypatch):
    first = collection_of(tmp_path / "c", np.eye(3))
    on_another_host(monkeypatch)
    later = time.time() + FRESH_S
    monkeypatch.setattr(time, "time", lambda: later)
    assert len(first) == len(Collection.open(tmp_path / "c")) == 3
