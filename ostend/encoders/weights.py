"""Where weights come from: the hub at a pinned revision, or a folder whose content is checked."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ostend.errors import OstendError

WEIGHTS_FILE, TOKENIZER_FILE = "model.safetensors", "tokenizer.json"
_MODEL_FILES = ["*.json", "*.safetensors"]


@dataclass(frozen=True)
class Published:
    """`digest` is the SHA-256 of its weights file, by which a copy in a folder is recognised."""

    repository: str
    revision: str
    digest: str
    files: tuple[str, ...]
    width: int


PUBLISHED = {
    "dinov2": Published(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        (WEIGHTS_FILE,),
        384,
    ),
    "siglip": Published(
        "google/siglip-base-patch16-224",
        "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
        (WEIGHTS_FILE, TOKENIZER_FILE),
        768,
    ),
}


def folder_revision(folder: Path, published: Published | None = None) -> str:
    """The published revision if the folder holds a copy of it; else a hash of the model in it."""
    for name in published.files if published else ("config.json",):
        if not (folder / name).is_file():
            raise OstendError(f"there is no {name} in {folder}: name a folder that holds the model's files")
    if published:
        digest = _digest(folder / WEIGHTS_FILE)
        return published.revision if digest == published.digest else f"sha256-{digest}"
    files = sorted(path for pattern in _MODEL_FILES for path in folder.glob(pattern))
    return f"sha256-{hashlib.sha256(''.join(map(_digest, files)).encode()).hexdigest()}"


def checked_folder(weights: str, revision: str, published: Published | None = None) -> Path:
    if folder_revision(Path(weights), published) != revision:
        raise OstendError(
            f"the weights in {weights} are not those that made this collection's vectors: "
            "put those back, or change the collection's encoder"
        )
    return Path(weights)


def hub_revision(repository: str, wanted: str) -> str:
    """The commit that a branch or tag (by default the main branch) stands at; offline, stood at last."""
    from huggingface_hub import hf_hub_download

    with _explaining_failure(repository):
        return Path(hf_hub_download(repository, "config.json", revision=wanted or None)).parent.name


def hub_files(published: Published, revision: str) -> Path:
    """The folder of a built-in model's files. At a pinned commit, a cached file costs no request."""
    from huggingface_hub import hf_hub_download

    with _explaining_failure(published.repository):
        paths = [hf_hub_download(published.repository, name, revision=revision) for name in published.files]
    return Path(paths[0]).parent


def hub_snapshot(repository: str, revision: str) -> Path:
    from huggingface_hub import snapshot_download

    with _explaining_failure(repository):
        return Path(snapshot_download(repository, revision=revision, allow_patterns=_MODEL_FILES))


def first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]


@contextmanager
def _explaining_failure(repository: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's client lets its HTTP library's errors through beside its own.
        raise OstendError(
            f"cannot download {repository} from the Hugging Face hub. With no network, "
            "use `--encoder classic`, "
            "which needs no download, or name a folder that holds the weights. The cause: "
            f"{first_line(error)}"
        ) from error


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
