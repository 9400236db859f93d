"""A small taught collection, and the web app over it in a thread."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import numpy as np
from PIL import Image

from ostend import Collection
from ostend.storage import accounts
from ostend.web.app import create_app
from ostend.web.server import listen, make_server

TOKEN = "the-servers-token"
PASSWORD = "correct horse"
MARKUP = "<img src=x onerror=alert(1)>\"'&amp;"
COLOURS = {"red": (200, 50, 40), "green": (50, 170, 70), "blue": (40, 70, 200)}
EACH = 24


def key(colour, number):
    return f"photos/{colour}/{number:02}.png"


def keys(colour, numbers):
    return [key(colour, number) for number in numbers]


def write_picture(file, colour, seed):
    rng = np.random.default_rng(seed)
    stripes = 30 * np.sin((np.indices((40, 60)).T @ colour[:2]).T / 150)  # each colour has its own
    pixels = rng.normal(rng.normal(colour, 8), 5, (40, 60, 3)) + stripes[..., None]
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file)


def teach(folder):
    """Three colours, two model versions, one contested image and one file that cannot be read."""
    for at, (name, colour) in enumerate(COLOURS.items()):
        for number in range(EACH):
            write_picture(folder / key(name, number), colour, [at, number])
    (folder / "photos/broken.jpg").write_bytes(b"\xff\xd8\xff\xe0 and no more")
    collection = Collection.create(folder / "taught.ostend", encoder="classic")
    collection.add(folder / "photos", workers=0)
    table = folder / "sites.csv"
    rows = (
        f"{one},{'north' if at % 2 else 'far south'},{at}\n"
        for at, one in enumerate(sorted(collection.keys()))
    )
    table.write_text("key,site,depth\n" + "".join(rows))
    collection.import_metadata(table)
    for queries in range(3), range(3, 7):
        for query in queries:
            for name in COLOURS:
                wrong = [one for other in COLOURS if other != name for one in keys(other, range(8, EACH))]
                collection.record(
                    f"simulated-{query % 2}", key(name, query), keys(name, range(8, EACH)), wrong
                )
        collection.learn(workers=0)
    collection.record("doubter", key("red", 0), keys("red", [9, 10]), [key("red", 8)])
    collection.close()
    return collection.path


@dataclass
class Site:
    collection: Collection
    url: str
    clients: list

    def client(self, token=TOKEN):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.clients.append(httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False))
        return self.clients[-1]

    def account(self, name, role):
        """A client with a token of the new account."""
        with self.collection.store.catalog.write() as connection:
            accounts.add_account(connection, name, role, PASSWORD)
            return self.client(accounts.issue_token(connection, name, "test"))

    def concept_of(self, colour):
        return self.collection.labels(key(colour, 12))[0].concept


@contextmanager
def serving(collection, background=None, prefix="", port=0):
    server = make_server(create_app(collection, TOKEN, background, prefix))
    with collection, listen("127.0.0.1", port) as listener:
        site = Site(collection, f"http://127.0.0.1:{listener.getsockname()[1]}{prefix}/", [])
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield site
        finally:
            for client in site.clients:
                client.close()
            server.should_exit = True
            thread.join()
