"""What the routes share: the collection, and the server's own state."""

import logging
import threading
from typing import Annotated

from fastapi import Depends, Request

from ostend.collection import Collection
from ostend.web.access import Gate
from ostend.web.background import Background
from ostend.web.browsing import Browser
from ostend.web.layout import Mapper
from ostend.web.metrics import Metrics
from ostend.web.uploads import Uploads

log = logging.getLogger(__name__)


class Site:
    def __init__(self, collection: Collection, token: str, background: Background) -> None:
        self.collection = collection
        self.background = background
        self.gate = Gate(collection.store, token)
        self.metrics = Metrics(collection)
        self.uploads = Uploads(collection)
        self.browser = Browser(collection)
        self.mapper = Mapper(collection)
        self._learning = threading.Lock()

    def busy(self) -> str | None:
        return "Learning" if self._learning.locked() else self.background.busy()

    def ask_to_learn(self) -> None:
        if self.background.learn:
            self.background.learn()
        elif self._learning.acquire(blocking=False):
            threading.Thread(target=self._learn, daemon=True).start()

    def _learn(self) -> None:
        try:
            self.collection.learn()
        except Exception:
            log.exception("Learning failed.")
        finally:
            self._learning.release()


async def _site(request: Request) -> Site:  # a plain function would cost each request a trip to a thread
    site: Site = request.app.state.site
    return site


TheSite = Annotated[Site, Depends(_site)]
