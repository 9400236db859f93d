"""The file that `export_log` writes. Nothing leaves a log again, so every field is checked first."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator
from pydantic.dataclasses import dataclass as checked_dataclass

from ostend.errors import OstendError
from ostend.readers.feedback import LAST_SECOND, NAME_LIMIT
from ostend.readers.json_lines import read_objects
from ostend.readers.problems import BadFile, BadLine

Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Name = Annotated[Text, Field(min_length=1, max_length=NAME_LIMIT)]
Id = Annotated[int, Field(strict=True, gt=0, lt=2**62)]


class Checked(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Header(Checked):
    ostend_log: Literal[1]
    entries: int
    encoders: dict[int, Any]


@checked_dataclass(slots=True, config=Checked.model_config)  # a model takes far more memory
class Image:
    image: Id
    key: Text
    sha256: Text | None
    fingerprint: Annotated[str, Field(pattern="^([0-9a-f]{2})+$")] | None


class Change(Checked):
    concept: Id
    name: Name | None = None
    merged: list[Id] = Field(default_factory=list)
    parent: Id = 0
    members: list[Id] = Field(default_factory=list)
    excluded: list[Id] = Field(default_factory=list)
    examples: list[Id] = Field(default_factory=list)
    moved: list[Id] = Field(default_factory=list)


class Body(Checked):
    query: Id = 0
    text: Text = ""
    vector: list[float] = Field(default_factory=list)
    encoder: Id = 0
    version: int = 0
    positive: list[Id] = Field(default_factory=list)
    negative: list[Id] = Field(default_factory=list)
    cleared: list[Id] = Field(default_factory=list)
    shown: list[Id] = Field(default_factory=list)
    questions: list[Id] = Field(default_factory=list)
    skipped: list[Text] = Field(default_factory=list)
    line: Text = ""
    lacking: list[Text] = Field(default_factory=list)
    user: Name = ""
    experiences: list[Id] = Field(default_factory=list)
    changes: list[Change] = Field(default_factory=list)


class Entry(Checked):
    entry: Id
    kind: Literal[
        "experience", "marks", "withdraw", "undo",
        "name", "merge", "split", "accept", "create", "rule", "audit", "labels",
    ]  # fmt: skip
    user: Name
    time: Annotated[float, Field(gt=-LAST_SECOND, lt=LAST_SECOND)]
    token: Name
    target: Id | None = None
    body: Body
    picture: Base64Bytes | None = None

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if (self.kind in ("marks", "undo")) != (self.target is not None):
            raise ValueError("marks and undos have a target, and no other entry has")
        if (self.kind in ("experience", "marks", "withdraw", "undo")) == bool(self.body.changes):
            raise ValueError("decisions have changes, and no other entry has")
        if self.kind == "withdraw" and not self.body.model_fields_set & {"user", "experiences"}:
            raise ValueError("a withdrawal names a user or experiences")
        return self


@dataclass(frozen=True)
class LogCopy:
    header: Header
    images: dict[int, tuple[int, Image]]  # by id, each with its line
    entries: list[Entry]


def read_copy(file: Path) -> LogCopy:
    bad: list[BadLine] = []
    objects = read_objects(file, "utf-8-sig", bad)
    try:
        copy = LogCopy(Header.model_validate(next(objects, (0, {}))[1]), {}, [])
    except ValidationError:
        raise OstendError(
            f"{file} is not a log that this version of Ostend exports. "
            "For a file of marks, use `ostend feedback import`."
        ) from None
    seen: set[int] = set()
    check_image = TypeAdapter(Image).validate_python
    for number, given in objects:
        try:
            if "image" in given:
                image = check_image(given)
                copy.images[image.image] = number, image
                continue
            entry = Entry.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            bad.append(BadLine(number, f"{'.'.join(map(str, first['loc']))}: {first['msg']}".lstrip(": ")))
            continue
        if copy.entries and entry.entry <= copy.entries[-1].entry:
            bad.append(BadLine(number, "the entries are out of order"))
        elif not bad and not (
            seen.issuperset(_entries_of(entry)) and copy.images.keys() >= _images_of(entry.body)
        ):
            bad.append(BadLine(number, "it refers to an image or an entry that no earlier line holds"))
        seen.add(entry.entry)
        copy.entries.append(entry)
    if bad:
        raise BadFile(file, bad)
    if len(copy.entries) != copy.header.entries:
        raise OstendError(
            f"{file} is cut off: it has {len(copy.entries):,} of {copy.header.entries:,} entries."
        )
    return copy


def _entries_of(entry: Entry) -> list[int]:
    return entry.body.experiences + ([entry.target] if entry.target else [])


def _images_of(body: Body) -> set[int]:
    changed = {i for c in body.changes for i in c.members + c.excluded + c.examples + c.moved}
    return changed.union(
        body.positive, body.negative, body.cleared, body.shown, body.questions, [body.query]
    ) - {0}
