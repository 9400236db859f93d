"""Fields and limits that several routes share."""

from typing import Annotated

from fastapi import Path, Query
from pydantic import BaseModel, ConfigDict, Field

PAGE_LIMIT = 1_000  # images in one answer
MARK_LIMIT = 10_000  # keys in one list of marks
SELECTION_LIMIT = 200_000  # images in one decision
ID_LIMIT = 2**62

Id = Annotated[int, Field(ge=0, lt=ID_LIMIT)]
PathId = Annotated[int, Path(ge=0, lt=ID_LIMIT)]
Offset = Annotated[int, Query(ge=0, lt=ID_LIMIT)]
Limit = Annotated[int, Query(ge=1, le=PAGE_LIMIT)]
Keys = Annotated[list[str], Field(max_length=MARK_LIMIT)]
Selection = Annotated[list[str], Field(max_length=SELECTION_LIMIT)]
Text = Annotated[str, Field(max_length=2_000)]
PICTURE_ID = "^[0-9a-f]{32}$"
PictureId = Annotated[str, Field(pattern=PICTURE_ID, description="From `POST /api/pictures`.")]
Name = Annotated[str | None, Field(description="Needed with the server's token. An account has its own.")]


class Body(BaseModel):
    """A misspelt field is refused: ignoring it could drop marks."""

    model_config = ConfigDict(extra="forbid")


class Signed(Body):
    by: Name = None
