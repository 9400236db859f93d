"""Concepts, curators' decisions about them, and the map."""

import json
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import Field

from ostend.collection.concepts import Concept, Count
from ostend.collection.deciding import Decision
from ostend.collection.labelling import Label, decisions_of
from ostend.storage.library.keys import find_images
from ostend.web.access import Curator, Once
from ostend.web.routes.images import Image
from ostend.web.routes.shapes import Id, Limit, Offset, PathId, Selection, Signed
from ostend.web.site import TheSite

router = APIRouter(tags=["Concepts"])
MAP_SIDE = 65_535


@dataclass(frozen=True)
class Listed(Concept):
    images: list[Image]  # the typical ones, with their ids


class Naming(Signed):
    name: str | None = Field(description="Null takes the name away.")


class Merge(Signed):
    concepts: list[Id] = Field(max_length=10_000, description="The first takes in the others.")
    name: str | None = None


class Split(Signed):
    keys: Selection | None = Field(None, description="Without them, the smaller group of look-alikes moves.")
    name: str | None = None


class Acceptance(Signed):
    down_to: str | None = Field(None, description="The last key to accept, in the typical order.")
    keys: Selection | None = None


class NewConcept(Signed):
    keys: Selection
    name: str | None = None


class Ruling(Signed):
    keys: Selection
    member: bool = True


@router.get("/concepts")
def list_concepts(
    site: TheSite, name: str | None = None, typical: Annotated[int, Query(ge=0, le=20)] = 0
) -> list[Listed]:
    """All concepts, largest first, or the one of that name. Each comes with its most typical images."""
    collection = site.collection
    found = collection.concepts(typical) if name is None else [collection.concept(name, typical)]
    with collection.store.catalog.read() as connection:
        ids = find_images(connection, (key for concept in found for key in concept.typical))
    return [Listed(**vars(c), images=[Image(ids[key], key) for key in c.typical]) for c in found]


@router.get("/concepts/{concept}")
def show_concept(site: TheSite, concept: PathId) -> Concept:
    """The id of a concept that was merged gives the one that holds it now."""
    return site.collection.concept(concept)


@router.get("/concepts/{concept}/images")
def concept_images(
    site: TheSite,
    concept: PathId,
    order: Literal["typical", "borderline"] = "typical",
    offset: Offset = 0,
    limit: Limit = 100,
) -> list[Label]:
    """Its images, surest or least sure first."""
    return site.collection.concept_images(concept, order, offset, limit)


@router.get("/counts")
def count_images(site: TheSite, column: str, concept: Id | None = None) -> list[Count]:
    """Images by concept and by a metadata column, `folder` or `date`."""
    return site.collection.concept_counts(column, concept)


@router.post("/concepts")
def create_concept(site: TheSite, who: Curator, new: NewConcept, once: Once = None) -> Decision:
    """Makes a concept from a selection."""
    return site.collection.create_concept(new.keys, new.name, by=who.signs(new.by), token=once)


@router.post("/concepts/merge")
def merge_concepts(site: TheSite, who: Curator, merge: Merge, once: Once = None) -> Decision:
    """Makes several concepts one."""
    return site.collection.merge_concepts(merge.concepts, merge.name, by=who.signs(merge.by), token=once)


@router.post("/concepts/{concept}/name")
def name_concept(site: TheSite, who: Curator, concept: PathId, naming: Naming, once: Once = None) -> Decision:
    """Names a concept. The name outlasts every fit."""
    return site.collection.name_concept(concept, naming.name, by=who.signs(naming.by), token=once)


@router.post("/concepts/{concept}/split")
def split_concept(site: TheSite, who: Curator, concept: PathId, split: Split, once: Once = None) -> Decision:
    """Moves some of its images into a new concept."""
    return site.collection.split_concept(concept, split.keys, split.name, by=who.signs(split.by), token=once)


@router.post("/concepts/{concept}/accept")
def accept(site: TheSite, who: Curator, concept: PathId, some: Acceptance, once: Once = None) -> Decision:
    """Confirms images in bulk: `keys`, or all `down_to` one."""
    return site.collection.accept(concept, some.down_to, keys=some.keys, by=who.signs(some.by), token=once)


@router.post("/concepts/{concept}/rule")
def rule(site: TheSite, who: Curator, concept: PathId, ruling: Ruling, once: Once = None) -> Decision:
    """Settles that images are in the concept, or are not. No number of marks changes that."""
    return site.collection.rule(ruling.keys, concept, ruling.member, by=who.signs(ruling.by), token=once)


@router.get("/decisions")
def list_decisions(site: TheSite, limit: Limit = 100) -> list[Decision]:
    """Decisions, withdrawals and undos, newest first."""
    return site.collection.decisions(limit)


@router.get("/map")
def show_map(site: TheSite) -> Response:
    """Equally long lists `images`, `x`, `y` (0 to `side`) and `concepts` (-1 for none), and `names`."""
    layout, view = site.mapper.current(), site.collection.view()
    with site.collection.store.catalog.read() as connection:
        decisions = decisions_of(view, connection)
    concepts = decisions.apply(layout.ids, layout.concepts, view.version.concepts if view.version else ())
    x, y = np.round(layout.places.T * MAP_SIDE).astype(int).tolist()
    lists = {"images": layout.ids.tolist(), "x": x, "y": y, "concepts": concepts.tolist()}
    rest = {"side": MAP_SIDE, "total": len(view.labels.ids), "names": decisions.names}
    return Response(json.dumps(lists | rest, separators=(",", ":")), media_type="application/json")
