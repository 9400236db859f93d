"""What a curator should look at: outliers, contested images and audits."""

from fastapi import APIRouter
from pydantic import Field

from ostend.collection.concepts import Audit
from ostend.collection.labelling import Label
from ostend.collection.review import Contested
from ostend.web.access import Curator, Once
from ostend.web.routes.shapes import Id, Keys, Limit, Offset, PathId, Signed
from ostend.web.site import TheSite

router = APIRouter(tags=["Review"])


class Verdicts(Signed):
    right: Keys = Field([])
    wrong: Keys = Field([])


@router.get("/outliers")
def list_outliers(site: TheSite, offset: Offset = 0, limit: Limit = 100) -> list[Label]:
    """Images that fit no concept and that no person has placed, strangest first."""
    return site.collection.outliers(offset, limit)


@router.get("/contested")
def list_contested(site: TheSite, offset: Offset = 0, limit: Limit = 100) -> list[Contested]:
    """Images marked both right and wrong for one concept, with who said what."""
    return site.collection.contested(offset, limit)


@router.get("/concepts/{concept}/audit")
def draw_audit(site: TheSite, concept: PathId, size: Limit = 50, seed: Id | None = None) -> list[Label]:
    """A random sample of a concept's images, to be judged."""
    return site.collection.audit(concept, size, seed)


@router.post("/concepts/{concept}/audit")
def record_audit(site: TheSite, who: Curator, concept: PathId, said: Verdicts, once: Once = None) -> Audit:
    """The concept's precision with its 95% interval. The verdicts stand as rulings."""
    return site.collection.record_audit(concept, said.right, said.wrong, by=who.signs(said.by), token=once)
