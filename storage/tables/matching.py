"""Finding the image that a table's cell means, which is seldom spelled exactly as its key."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, select

from ostend.errors import some_of
from ostend.readers.values import normal
from ostend.storage.bulk import lists_by_range
from ostend.storage.library.keys import find_images
from ostend.storage.schema.library import keys

_SUFFIX = re.compile(r"\.[a-z]\w{1,3}$")


@dataclass(frozen=True)
class Matches:
    images: dict[str, int]
    ambiguous: dict[str, list[str]]

    def why_not(self, name: str) -> str:
        if name in self.ambiguous:
            return f"{name!r} fits several images: {some_of(self.ambiguous[name], 3)}"
        return f"no image has the key {name[:300]!r}" if name else "the key is empty"


def match_exactly(connection: Connection, names: Iterable[str]) -> Matches:
    return Matches(find_images(connection, names), {})


def match_paths(connection: Connection, names: Iterable[str]) -> Matches:
    """A name also fits the one image whose key ends in it, or whose key an absolute path ends in.

    Letter case, the kind of slash and a missing extension do not matter there.
    """
    wanted = set(names)
    found = Matches(find_images(connection, wanted), {})
    rest = {name: _as_path(name) for name in wanted.difference(found.images) if name}
    if not rest:
        return found
    relative = {path for path in rest.values() if not _is_absolute(path)}
    within_absolute = {end for path in rest.values() if _is_absolute(path) for end in _endings(path)}
    ending_in: dict[str, dict[int, str]] = defaultdict(dict)
    whole: dict[str, dict[int, str]] = defaultdict(dict)
    for key, path, image in _named(connection, {path.rpartition("/")[2] for path in rest.values()}):
        endings = _endings(path)
        suffix = _SUFFIX.search(path)
        stems = [end[: -len(suffix[0])] for end in endings] if suffix else []
        for end in relative.intersection(endings + stems):
            ending_in[end][image] = key
        if path in within_absolute:
            whole[path][image] = key
    for name, path in rest.items():
        longest = (whole[end] for end in _endings(path) if end in whole)
        fitting = next(longest, {}) if _is_absolute(path) else ending_in.get(path, {})
        if len(fitting) == 1:
            (found.images[name],) = fitting
        elif fitting:
            found.ambiguous[name] = sorted(fitting.values())
    return found


def _named(connection: Connection, names: set[str]) -> Iterator[tuple[str, str, int]]:
    """Each key whose last part is one of `names`, with or without its extension; as a path; and its image."""
    every = select(keys.c.key, keys.c.image).where(keys.c.image.is_not(None))
    for some, images in lists_by_range(connection, every, keys.c.image):
        for key, path, image in zip(some, map(_as_path, some), images, strict=True):
            name = path.rpartition("/")[2]
            if name in names or name.rpartition(".")[0] in names:
                yield key, path, image


def _as_path(name: str) -> str:
    return normal(name).casefold().replace("\\", "/").removeprefix("./")


def _is_absolute(path: str) -> bool:
    return re.match(r"/|~/|\w+:/", path) is not None


def _endings(path: str) -> list[str]:
    """Longest first."""
    parts = path.split("/")[-64:]
    return ["/".join(parts[at:]) for at in range(len(parts))]
