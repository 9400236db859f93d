"""The verb search."""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ostend.cli.common import (
    collection_argument,
    json_option,
    open_collection,
    print_json,
    print_table,
    printable,
)
from ostend.cli.file_options import check_is_no_original
from ostend.errors import OstendError, some_of
from ostend.figures import MOST_TILES, QUERY, Tile, check_picture_path, sheet

if TYPE_CHECKING:
    from ostend.collection import Collection
    from ostend.collection.searching import Hits


@click.command()
@collection_argument
@click.argument("query")
@click.option("-k", type=click.IntRange(1), default=20, help="How many results.")
@click.option("--text", "is_text", is_flag=True, help="Take QUERY as words, whatever it looks like.")
@click.option("--positive", multiple=True, metavar="KEY", help="An image that is right. Repeat it for more.")
@click.option("--negative", multiple=True, metavar="KEY", help="An image that is wrong. Repeat it for more.")
@click.option("--where", metavar="FILTER", help="Such as \"site = 'north' and date >= 2024-05-01\".")
@click.option("--plain", is_flag=True, help="Plain neighbours, without what was learned.")
@click.option(
    "--sheet",
    "sheet_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the results in this picture file.",
)
@json_option
def search(
    collection: Path,
    query: str,
    is_text: bool,
    plain: bool,
    sheet_path: Path | None,
    as_json: bool,
    **rest: Any,
) -> None:
    """Find the images most like QUERY.

    QUERY is a key, an image file, a .npy file with one vector, or words (with the encoder siglip).
    """
    if sheet_path:
        check_picture_path(sheet_path)
        if rest["k"] > MOST_TILES:
            raise OstendError(f"A sheet holds at most {MOST_TILES} results.")
    opened = open_collection(collection)
    asked: dict[str, Any] = {"text": query} if is_text else _understood(opened, query)
    if sheet_path:
        check_is_no_original(opened, sheet_path, asked.get("image"))
    hits = opened.search(**asked, learned=not plain, **rest)
    if sheet_path:
        _draw(opened, query, asked, hits, sheet_path)
    if as_json:
        print_json(hits)
    elif hits:
        print_table(
            ("rank", "score", "concept", "key"),
            [(n, f"{h.score:z.4f}", h.concept, h.key) for n, h in enumerate(hits, 1)],
        )
        ranked_by = f"Model version {hits.version}" if hits.version else "Plain neighbours"
        click.echo(f"{ranked_by}; read {hits.share_read:.1%} of the images.", err=True)
    elif "folder" in (rest["where"] or "").lower():
        click.echo("No results. A folder starts with its source's name, as keys do.", err=True)
    else:
        click.echo("No results.", err=True)


def _understood(collection: "Collection", query: str) -> dict[str, Any]:
    import numpy as np

    from ostend.images.sources import as_text
    from ostend.storage.library.keys import find_images

    with collection.store.catalog.read() as connection:
        if find_images(connection, [key := as_text(query)]):
            return {"key": key}
    path = Path(query)
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a sentence too long to be a name)
        if path.suffix.lower() != ".npy":
            return {"image": path}
        try:
            return {"vector": np.load(path)}
        except (ValueError, EOFError) as error:
            raise OstendError(f"{path} does not hold a vector: {error}") from error
    reads_text = collection.store.state().spec.reads_text
    if reads_text and not _looks_like_a_file(query):
        return {"text": query}
    raise OstendError(
        f"{query!r} is neither a key of this collection nor a file. {_advice(collection, key, reads_text)}"
    )


def _looks_like_a_file(query: str) -> bool:
    """A mistyped name must not turn into a search for its letters."""
    from ostend.images.kinds import IMAGE, RAW, VIDEO, kind_of

    kind = kind_of(query.strip(), b"")
    is_one_name = " " not in query and bool(Path(query).suffix or "/" in query)
    return is_one_name or kind in (IMAGE, RAW, VIDEO, ".npy") or query.startswith(("/", "./", "../", "~/"))


def _advice(collection: "Collection", query: str, reads_text: bool) -> str:
    from ostend.storage.library.keys import keys_of
    from ostend.storage.tables.matching import match_paths

    stem = Path(query.strip()).stem
    with collection.store.catalog.read() as connection:
        matches = match_paths(connection, [query, stem])
        for name in query, stem:
            if name in matches.images:
                return f"Did you mean {some_of(list(keys_of(connection, [matches.images[name]]).values()))}?"
            if name in matches.ambiguous:
                return f"Did you mean one of {some_of(matches.ambiguous[name])}?"
    if reads_text:
        return "To search for it as words, add --text."
    if _looks_like_a_file(query):
        return "A key is the source's name and the path in it, such as Pictures/2024/cat.jpg."
    return "Search by text needs the encoder siglip."


def _draw(collection: "Collection", query: str, asked: dict[str, Any], hits: "Hits", path: Path) -> None:
    from ostend.collection.queries import query_picture
    from ostend.images.thumbnails import thumbnail

    shown = collection.thumbnail(asked["key"]) if "key" in asked else None
    if "image" in asked:
        shown = thumbnail(query_picture(asked["image"], collection.store.state().spec))
    tiles = [Tile(shown, "query", QUERY)]
    for rank, hit in enumerate(hits, 1):
        name = printable(hit.key if len(hit.key) <= 20 else "…" + hit.key[-19:])
        concept = "" if hit.concept is None else f", concept {hit.concept}"
        tiles.append(Tile(collection.thumbnail(hit.key), f"{name}\n{rank}: {hit.score:z.2f}{concept}"))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about letters that the font lacks
        sheet([(printable(query)[-90:], tiles)]).savefig(path)


COMMANDS = [search]
