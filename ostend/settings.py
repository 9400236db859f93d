"""`settings.toml`, the one settings file of a collection. Without it, every default holds."""
# ruff: noqa: RUF009 (`_setting` and `_section` make fields)

import json
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timedelta
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

from ostend.errors import OstendError

T = TypeVar("T")
SETTINGS_FILE = "settings.toml"
LOCAL, SLURM = "local", "slurm"  # in place of a scheduler's address: where to start workers
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
LONGEST_INTERVAL_S = 3660 * SECONDS["d"]

When = timedelta | str | None  # an interval, a cron line, or never

TEMPLATE = """\
# Settings of this Ostend collection. Lines that start with # show a default or an example.
# Restart `ostend serve`, or run `ostend deploy` again, after a change.
{urls}# backup_folder = "backups"  # best on another disk; a relative path starts here
# backups_kept = 8

[schedules]  # an interval ("90s", "10m", "6h", "1d"), a cron line in local time ("30 3 * * *"), or "never"
# rescan = "10m"
# learn = "10m"
# learn_after = 5  # so many new experiences start a run at once; 0 leaves it to the schedule
# score = "1h"
# maintain = "1d"
# backup = "6h"
# retries = 2
# retry_after = "30s"

[cluster]
# scheduler = "local"  # or "slurm", or a running Dask scheduler's address or scheduler file
# workers = 4  # default: one a core, or 4 on SLURM
# tls_ca_file = "ca.pem"  # these three are for a running scheduler with TLS
# tls_cert = "client.pem"
# tls_key = "client.key"

[slurm]  # arguments of dask_jobqueue.SLURMCluster
# queue = "short"
# account = "my-lab"
# cores = 1
# memory = "4GB"
# walltime = "04:00:00"
# interface = "ib0"
"""


def _setting(default: Any, parse: Callable[[Any], Any], shown: bool = True) -> Any:
    return field(default=default, repr=shown, metadata={"parse": parse})


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("some text in quotes")
    return value.strip()


def _count(least: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        if type(value) is not int or value < least:
            raise ValueError(f"a whole number, {least} or more")
        return value

    return parse


def _interval(value: Any) -> timedelta:
    units = "s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?"
    found = re.fullmatch(rf"\s*(\d+(?:\.\d+)?)\s*({units})\s*", str(value).lower())
    seconds = float(found[1]) * SECONDS[found[2][0]] if found else 0
    if not 1 <= seconds <= LONGEST_INTERVAL_S:
        raise ValueError('an interval from a second to ten years, such as "90s", "10m", "6h" or "1d"')
    return timedelta(seconds=seconds)


def _when(value: Any) -> When:
    if value is False or str(value).lower() == "never":
        return None
    if isinstance(value, str) and len(value.split()) == 5:
        from cronsim import CronSim, CronSimError

        try:
            CronSim(value, datetime.now())
        except CronSimError as error:
            raise ValueError(f'a cron line such as "30 3 * * *" ({error})') from None
        return value
    try:
        return _interval(value)
    except ValueError as error:
        raise ValueError(f'{error}; a cron line such as "30 3 * * *"; or "never"') from None


@dataclass(frozen=True)
class Schedules:
    rescan: When = _setting(timedelta(minutes=10), _when)
    learn: When = _setting(timedelta(minutes=10), _when)
    learn_after: int = _setting(5, _count(0))
    score: When = _setting(timedelta(hours=1), _when)
    maintain: When = _setting(timedelta(days=1), _when)
    backup: When = _setting(timedelta(hours=6), _when)
    retries: int = _setting(2, _count(0))
    retry_after: timedelta = _setting(timedelta(seconds=30), _interval)


@dataclass(frozen=True)
class Cluster:
    scheduler: str = _setting(LOCAL, _text)
    workers: int | None = _setting(None, _count(0))
    tls_ca_file: str | None = _setting(None, _text)
    tls_cert: str | None = _setting(None, _text)
    tls_key: str | None = _setting(None, _text)

    def overridden(self, scheduler: str | None, workers: int | None) -> "Cluster":
        """With what one run asks for."""
        if workers is not None and (not isinstance(workers, Integral) or workers < 0):
            raise OstendError(f"workers must be a whole number, 0 or more, not {workers!r}.")
        if workers is None and not (scheduler and self.workers == 0):
            workers = self.workers
        return replace(self, scheduler=scheduler or self.scheduler, workers=workers)


def _table(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("a section of its own, with its name in square brackets")
    return value


def _section(kind: type[T]) -> Any:
    def parse(value: Any) -> T:
        return _parsed(kind, _table(value), f"[{kind.__name__.lower()}] ")

    return _setting(kind(), parse)


@dataclass(frozen=True)
class Settings:
    # These may hold passwords, so no repr or message shows them.
    catalog_url: str | None = _setting(None, _text, shown=False)
    arrays_url: str | None = _setting(None, _text, shown=False)
    backup_folder: str = _setting("backups", _text)
    backups_kept: int = _setting(8, _count(1))
    schedules: Schedules = _section(Schedules)
    cluster: Cluster = _section(Cluster)
    slurm: Mapping[str, Any] = field(default_factory=dict, metadata={"parse": _table})


def read_settings(folder: Path) -> Settings:
    path = folder / SETTINGS_FILE
    try:
        return _parsed(Settings, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (FileNotFoundError, NotADirectoryError):
        return Settings()
    except (OSError, ValueError, OstendError) as error:
        raise OstendError(f"{path} cannot be used: {error}") from None


def write_settings(folder: Path, catalog_url: str | None = None, arrays_url: str | None = None) -> None:
    """The file of a new collection, whole or not at all. Only its owner can read a URL's credentials."""
    urls = {name: url for name, url in [("catalog_url", catalog_url), ("arrays_url", arrays_url)] if url}
    lines = "".join(f"{name} = {json.dumps(url, ensure_ascii=False)}\n" for name, url in urls.items())
    secret = any(re.search(r"://[^/]*:.*@|password|secret|token", url, re.I) for url in urls.values())
    draft = folder / f".{SETTINGS_FILE}"
    draft.unlink(missing_ok=True)
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if secret else 0o666)
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(TEMPLATE.format(urls=lines))
        file.flush()
        os.fsync(file)
    draft.replace(folder / SETTINGS_FILE)


def _parsed(kind: Any, table: Mapping[str, Any], section: str = "") -> Any:
    parsers = {one.name: one.metadata["parse"] for one in fields(kind)}
    values = {}
    for name, value in table.items():
        if name not in parsers:
            close = get_close_matches(name.lower(), parsers, 1)
            hint = f"Did you mean {close[0]}?" if close else f"There are {', '.join(parsers)}."
            raise OstendError(f"{section}{name!r} is no setting. {hint}")
        try:
            values[name] = parsers[name](value)
        except ValueError as error:
            raise OstendError(f"{section}{name} must be {error}.") from None
    return kind(**values)
