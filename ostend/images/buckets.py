"""A source on S3. The endpoint, region and credentials come from the AWS_ environment variables."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache

from obstore.exceptions import BaseError
from obstore.store import S3Store

from ostend.images.sources import S3_SCHEME, Listing, Offline, is_passed_over

_FAILURES = (BaseError, OSError, ValueError)
_CREDENTIALS = ("AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_")


@dataclass(frozen=True)
class Bucket:
    location: str
    store: S3Store

    def check(self) -> None:
        with _reaching(self.location):
            next(iter(self.store.list(chunk_size=1)), None)

    def walk(self, name: str, leave_out: Collection[str] = ()) -> Listing:
        listing = Listing()
        with _reaching(self.location):
            found = {entry["path"]: entry for page in self.store.list(chunk_size=1000) for entry in page}
        # Consoles stand an empty object in for a folder, and the listing drops its closing slash.
        folders = {path.rpartition("/")[0] for path in found}
        own = tuple(f"{location}/" for location in leave_out)
        for path, entry in found.items():
            is_folder = not path or (not entry["size"] and path in folders)
            if not (
                is_folder
                or f"{self.location}/{path}".startswith(own)
                or any(map(is_passed_over, path.split("/")))
            ):
                listing.stamps[f"{name}/{path}"] = (
                    f"{entry['size']} {entry['e_tag'] or entry['last_modified']}"
                )
        return listing

    def read(self, relative: str, length: int | None = None) -> bytes:
        try:
            if length:
                return bytes(self.store.get_range(relative, start=0, length=length))
            return bytes(self.store.get(relative).bytes())
        except _FAILURES as error:
            raise OSError(summary(error)) from error


def open_bucket(location: str) -> Bucket:
    settings = tuple(sorted(item for item in os.environ.items() if item[0].startswith("AWS_")))
    return _open_bucket(location, settings)


@lru_cache(maxsize=16)
def _open_bucket(location: str, settings: tuple[tuple[str, str], ...]) -> Bucket:
    """Kept for its connections, for as long as the settings stay the same."""
    bucket, _, prefix = location.removeprefix(S3_SCHEME).partition("/")
    environment = dict(settings)
    endpoint = next(
        filter(None, map(environment.get, ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"))), ""
    )
    # With no credentials obstore asks the cloud's metadata service, also where the user has forbidden that.
    anonymous = environment.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true" and not any(
        name.startswith(_CREDENTIALS) for name in environment
    )
    with _reaching(location):
        store = S3Store(
            bucket,
            prefix=prefix or None,
            config={"skip_signature": True} if anonymous else {},
            client_options={"allow_http": endpoint.startswith("http://"), "timeout": timedelta(minutes=10)},
            retry_config={"max_retries": 4, "retry_timeout": timedelta(minutes=1)},
        )
    return Bucket(location, store)


@contextmanager
def _reaching(location: str) -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        raise Offline(
            f"{location} cannot be listed: {summary(error)}. "
            "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL."
        ) from error


def summary(error: Exception) -> str:
    return " ".join(str(error).partition("Debug source:")[0].split())
