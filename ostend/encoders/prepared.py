"""The built-in encoders' graphs: built once from the publishers' weights, and kept in the hub's cache."""

import os
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock
from huggingface_hub import constants

from ostend.encoders.spec import PREPROCESSING, EncoderSpec
from ostend.encoders.weights import PUBLISHED, TOKENIZER_FILE, WEIGHTS_FILE, checked_folder, hub_files
from ostend.errors import OstendError

IMAGE_GRAPH, TEXT_GRAPH = "image.onnx", "text.onnx"


def prepared_folder(spec: EncoderSpec) -> Path:
    """Once it is there, this needs no network, no weights and no right to write."""
    folder = Path(constants.HF_ASSETS_CACHE, "ostend", f"{spec.name}-{spec.revision}-{PREPROCESSING}")
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                _prepare(spec, folder)
    except OSError as error:
        raise OstendError(
            f"cannot prepare {spec.name} in {folder.parent} ({error}): "
            "set HF_HOME to a writable folder with room"
        ) from error
    return folder


def _prepare(spec: EncoderSpec, folder: Path) -> None:
    published = PUBLISHED[spec.name]
    if spec.weights:
        source = checked_folder(spec.weights, spec.revision, published)
    else:
        source = hub_files(published, spec.revision)
    # Renamed only when whole, so that a killed run or a full disk leaves nothing that looks finished.
    unfinished = Path(f"{folder}.unfinished")
    unfinished.mkdir(exist_ok=True)
    for name, content in _files(spec.name, source):
        with (unfinished / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    unfinished.rename(folder)


def _files(name: str, source: Path) -> Iterator[tuple[str, bytes]]:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    from ostend.encoders import dinov2, siglip

    try:
        weights = {
            key: array.astype("float32", copy=False)
            for key, array in load_file(source / WEIGHTS_FILE).items()
        }
        if name == "dinov2":
            yield IMAGE_GRAPH, dinov2.image_graph(weights)
        else:
            yield IMAGE_GRAPH, siglip.image_graph(weights)
            yield TEXT_GRAPH, siglip.text_graph(weights)
            yield TOKENIZER_FILE, (source / TOKENIZER_FILE).read_bytes()
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise OstendError(
            f"{source / WEIGHTS_FILE} is damaged, "
            f"or not shaped like {PUBLISHED[name].repository} ({error!r}): "
            "copy it again, or use the encoder hf:<model> for another model"
        ) from error
