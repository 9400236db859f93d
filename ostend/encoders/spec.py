"""An encoder's identity. Two specs are equal exactly when their vectors may mix."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ostend.encoders.weights import PUBLISHED, folder_revision, hub_revision
from ostend.errors import OstendError, some_of
from ostend.images.settings import PictureSettings

DEFAULT_ENCODER = "dinov2"
METRICS = ("cosine", "euclidean")
# Raise this when a change to decoding, resizing or a graph moves vectors, so that old and new never mix.
PREPROCESSING = 1
HF_PREFIX = "hf:"

_PICTURE_SETTINGS = ("padding", "intensity_range", "bands", "frame")
# Models of transformers take up to about this many pixels a side.
_HF_DETAIL = 512


@dataclass(frozen=True)
class EncoderSpec:
    """
    standardise: the encoder gives raw columns, and the collection is to standardise them.
    weights: a folder to load from in place of the hub. `revision` identifies its content.
    """

    name: str
    revision: str
    preprocessing: int
    metric: str
    standardise: bool
    picture: PictureSettings = field(default_factory=PictureSettings)
    weights: str | None = field(default=None, compare=False)

    @property
    def reads_images(self) -> bool:
        return self.name != "vectors"

    @property
    def reads_text(self) -> bool:
        return self.name == "siglip"

    def to_json(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    @classmethod
    def from_json(cls, text: str) -> "EncoderSpec":
        stored = json.loads(text)
        return cls(**stored | {"picture": PictureSettings(**stored["picture"])})


def spec_for(
    name: str, metric: str | None = None, *, weights: str | Path | None = None, **settings: Any
) -> EncoderSpec:
    """`settings` are padding, intensity_range, bands and frame; None stands for the default.

    Only `hf:<model>` may ask the hub, for the revision to pin.
    """
    if metric is not None and metric not in METRICS:
        raise OstendError(f"unknown metric {metric!r}: choose 'cosine' or 'euclidean'")
    if unknown := sorted(set(settings) - set(_PICTURE_SETTINGS)):
        raise OstendError(
            f"unknown encoder setting {some_of(unknown)}: there are weights, {', '.join(_PICTURE_SETTINGS)}"
        )
    given = {setting: value for setting, value in settings.items() if value is not None}
    folder = None if weights is None else Path(weights).expanduser().resolve()
    if name in ("classic", "vectors"):
        if folder:
            raise OstendError(f"the encoder {name!r} has no weights: leave the weights folder out")
        classic = name == "classic"
        metric = metric or ("euclidean" if classic else "cosine")
        return EncoderSpec(name, "1", PREPROCESSING, metric, classic, PictureSettings(**given))
    if name in PUBLISHED:
        picture = PictureSettings(**given)
        revision = folder_revision(folder, PUBLISHED[name]) if folder else PUBLISHED[name].revision
    elif isinstance(name, str) and name.startswith(HF_PREFIX) and name != HF_PREFIX:
        picture = PictureSettings(**given, detail=_HF_DETAIL)
        model, _, wanted = name.removeprefix(HF_PREFIX).partition("@")
        if name.removeprefix(HF_PREFIX).startswith(("/", ".", "~")):
            folder = Path(name.removeprefix(HF_PREFIX)).expanduser().resolve()
            model = folder.name
        name, revision = HF_PREFIX + model, folder_revision(folder) if folder else hub_revision(model, wanted)
    else:
        raise OstendError(f"unknown encoder {name!r}: choose dinov2, siglip, classic, hf:<model> or vectors")
    return EncoderSpec(
        name, revision, PREPROCESSING, metric or "cosine", False, picture, str(folder) if folder else None
    )
