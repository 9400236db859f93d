"""Pictures from outside the collection, kept so that a search's link and later pages need no new upload."""

import hashlib
import threading
from functools import lru_cache

from fastapi import HTTPException

from ostend.arrays import Floats
from ostend.collection import Collection

KEPT_BYTES, KEPT_PICTURES = 512 * 2**20, 1_000  # the newest stay
KEPT_VECTORS = 256


class Uploads:
    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        self._folder = collection.path / "queries"
        self._lock = threading.Lock()
        self._encoded = lru_cache(KEPT_VECTORS)(self._encode)

    def keep(self, data: bytes) -> str:
        """The picture's id. One that cannot be searched with is refused."""
        self.collection.query_vector(image=data)
        picture = hashlib.sha256(data).hexdigest()[:32]
        with self._lock:
            self._folder.mkdir(exist_ok=True)
            draft = self._folder / f"{picture}.part"
            draft.write_bytes(data)
            draft.replace(self._folder / picture)
            self._prune()
        return picture

    def picture(self, picture: str) -> bytes:
        try:
            return (self._folder / picture).read_bytes()
        except FileNotFoundError:
            raise HTTPException(
                404, "The picture of this search is no longer kept. Drop it here again."
            ) from None

    def vector(self, picture: str) -> Floats:
        return self._encoded(self.collection.store.state().encoder, picture)

    def _encode(self, _encoder: int, picture: str) -> Floats:
        return self.collection.query_vector(image=self.picture(picture))

    def _prune(self) -> None:
        total = 0
        newest_first = sorted(self._folder.iterdir(), key=lambda file: -file.stat().st_mtime)
        for count, file in enumerate(newest_first, 1):
            total += file.stat().st_size
            if total > KEPT_BYTES or count > KEPT_PICTURES:
                file.unlink()
