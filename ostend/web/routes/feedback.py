"""Experiences and their marks, and taking entries back."""

from dataclasses import dataclass

from fastapi import APIRouter, HTTPException
from pydantic import Field

from ostend.collection import Collection
from ostend.collection.feedback import Experience
from ostend.storage.accounts import CURATOR
from ostend.storage.feedback import log
from ostend.web.access import Curator, Marker, Once
from ostend.web.routes.shapes import Body, Id, Keys, Limit, Name, Offset, PathId, PictureId, Signed, Text
from ostend.web.site import TheSite

router = APIRouter(tags=["Marks"])
STEP_LIMIT = 200


class Marks(Body):
    positive: Keys = Field([])
    negative: Keys = Field([])
    shown: Keys = Field([], description="The results that the user saw, in the order of their ranks.")
    questions: Keys = Field([], description="The learner's questions that the user saw.")


class Step(Marks):
    token: str = Field(min_length=1, max_length=200, description="A step that comes again counts once.")
    cleared: Keys = Field([], description="Images whose marks are taken away.")


class NewExperience(Marks):
    user: Name = None
    query: str | None = Field(None, description="A key. Give one of query, text, picture and vector.")
    text: Text | None = None
    picture: PictureId | None = None
    vector: list[float] | None = Field(None, max_length=100_000)
    version: Id | None = Field(None, description="The model that ranked the first page.")
    steps: list[Step] = Field([], max_length=STEP_LIMIT, description="Further marks, saved in order.")


class MoreMarks(Marks):
    user: Name = None
    cleared: Keys = Field([])
    steps: list[Step] = Field([], max_length=STEP_LIMIT, description="Further marks, saved in order.")


class Withdrawal(Signed):
    user: str | None = Field(None, description="Whose marks and decisions to set aside.")
    experiences: list[Id] | None = Field(None, max_length=100_000)


@dataclass(frozen=True)
class Saved:
    id: int  # of the experience
    entries: list[int]  # that hold these marks


@dataclass(frozen=True)
class Entry:
    id: int


@router.post("/experiences")
def record(site: TheSite, who: Marker, new: NewExperience, once: Once = None) -> Saved:
    """Adds a search and its marks to the log. They are durable when the answer comes."""
    user = who.signs(new.user)
    image = site.uploads.picture(new.picture) if new.picture else None
    given = new.model_dump(exclude={"user", "picture", "steps"})
    experience = site.collection.record(user, **given, image=image, token=once)
    return Saved(experience, [experience, *_take(site.collection, experience, user, new.steps)])


@router.post("/experiences/{experience}/marks")
def mark(site: TheSite, who: Marker, experience: PathId, more: MoreMarks, once: Once = None) -> Saved:
    """Adds to an experience of your own. A later mark on an image replaces an earlier one."""
    user, lists = who.signs(more.user), more.model_dump(exclude={"user", "steps"})
    first = [site.collection.mark(experience, **lists, user=user, token=once)] if any(lists.values()) else []
    return Saved(experience, first + _take(site.collection, experience, user, more.steps))


@router.get("/experiences")
def list_experiences(
    site: TheSite, user: str | None = None, offset: Offset = 0, limit: Limit = 100
) -> list[Experience]:
    """Those that have not been withdrawn, oldest first."""
    return site.collection.experiences(user, offset, limit)


@router.get("/experiences/{experience}")
def show_experience(site: TheSite, experience: PathId) -> Experience:
    """One experience as it stands."""
    return site.collection.experience(experience)


@router.post("/withdrawals")
def withdraw(site: TheSite, who: Curator, what: Withdrawal, once: Once = None) -> Entry:
    """Sets aside a user's entries, or some experiences. The next learn starts cold without them."""
    return Entry(site.collection.withdraw(what.user, what.experiences, by=who.signs(what.by), token=once))


@router.post("/entries/{entry}/undo")
def undo(site: TheSite, who: Marker, entry: PathId, signed: Signed | None = None, once: Once = None) -> Entry:
    """Cancels an entry of the log. A marker may undo only their own experiences and marks."""
    if who.role != CURATOR:
        with site.collection.store.catalog.read() as connection:
            found = log.by_id(connection, [entry]).get(entry)
        if found and (found.user != who.name or found.kind not in (log.EXPERIENCE, log.MARKS)):
            raise HTTPException(403, "Only a curator can undo anything but their own marks.")
    return Entry(site.collection.undo(entry, by=who.signs(signed.by if signed else None), token=once))


def _take(collection: Collection, experience: int, user: str, steps: list[Step]) -> list[int]:
    return [collection.mark(experience, **step.model_dump(), user=user) for step in steps]
