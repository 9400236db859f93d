"""Reading and working the pages in real Chromium. The log, read from Python, is the oracle."""

import time
from urllib.parse import urlencode

from tests.web.sites import key

QUERY = key("red", 0)
SEARCH = f"search?{urlencode({'key': QUERY})}"


def tiles(tab, grid="Results"):
    return tab.locator(f"[aria-label='{grid}'] .tile")


def shown(tab, grid="Results"):
    tiles(tab, grid).first.wait_for()
    return tiles(tab, grid).evaluate_all("all => all.map(tile => tile.dataset.key)")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def answer(tab, text):
    tab.locator("dialog input").fill(text)
    tab.keyboard.press("Enter")


def eventually(tab, read, wanted):
    deadline = time.monotonic() + 30
    while read() != wanted and time.monotonic() < deadline:
        tab.wait_for_timeout(50)
    assert read() == wanted


def marks_of(collection, user="ana"):
    return [(set(one.positive), set(one.negative)) for one in collection.experiences(user)]
