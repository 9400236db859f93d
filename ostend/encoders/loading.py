"""From a spec to a working encoder. Each kind's libraries are imported only when it is used."""

from threading import Lock

from ostend.encoders.base import Encoder
from ostend.encoders.spec import HF_PREFIX, PREPROCESSING, EncoderSpec
from ostend.encoders.weights import PUBLISHED
from ostend.errors import OstendError

_loaded: dict[tuple[EncoderSpec, int], Encoder] = {}
_loading = Lock()


def load_encoder(spec: EncoderSpec, threads: int = 1) -> Encoder:
    """Loaded once a process. `threads` work on each picture; one a core, side by side, is the fastest."""
    with _loading:
        if (spec, threads) not in _loaded:
            _loaded[spec, threads] = _load(spec, threads)
        return _loaded[spec, threads]


def fetch_weights(spec: EncoderSpec) -> None:
    """Downloads and prepares all that `load_encoder` needs, so that it then needs no network."""
    if spec.name in PUBLISHED:
        from ostend.encoders.prepared import prepared_folder

        prepared_folder(spec)
    elif spec.name.startswith(HF_PREFIX):
        from ostend.encoders.hf import model_folder

        model_folder(spec)


def _load(spec: EncoderSpec, threads: int) -> Encoder:
    if not spec.reads_images:
        raise OstendError(
            "this collection holds vectors that were supplied to it, and cannot encode a picture or a text: "
            "search it by key or by vector"
        )
    if spec.preprocessing != PREPROCESSING:
        raise OstendError(
            f"another version of Ostend made this collection's vectors (preprocessing {spec.preprocessing}, "
            "here "
            f"{PREPROCESSING}), and new ones would not match: use that version, "
            "or change the collection's encoder"
        )
    if spec.name == "classic":
        from ostend.encoders.classic import ClassicEncoder

        return ClassicEncoder(spec)
    if spec.name in PUBLISHED:
        from ostend.encoders.builtin import BuiltInEncoder

        return BuiltInEncoder(spec, threads)
    from ostend.encoders.hf import TransformersEncoder

    return TransformersEncoder(spec, threads)
