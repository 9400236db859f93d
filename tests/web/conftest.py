import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from ostend import Collection
from tests.shared_data import skip_outside_ci
from tests.web.sites import TOKEN, serving, teach

PATIENCE_MS = 30_000


@pytest.fixture(scope="session")
def taught(tmp_path_factory):
    return teach(tmp_path_factory.mktemp("web"))


@pytest.fixture
def collection(taught, tmp_path):
    with Collection.open(shutil.copytree(taught, tmp_path / taught.name)) as copy:
        yield copy


@pytest.fixture
def site(collection):
    with serving(collection) as site:
        yield site


@pytest.fixture
def api(site):
    return site.client()


@pytest.fixture(scope="module")  # Playwright keeps an event loop running, which other modules must not meet
def browser():
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if chromium is None:
        skip_outside_ci("needs Chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def open_tab(browser):
    """Any script error, alert, breach of the content policy or request to another host fails the test."""
    troubles, contexts = [], []

    def watch(tab):
        tab.on("pageerror", lambda error: troubles.append(error.stack))
        tab.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        tab.on("console", lambda line: "Content Security" in line.text and troubles.append(line.text))
        tab.on("request", lambda one: one.url.startswith("http://127.0.0.1:") or troubles.append(one.url))

    def open_tab(url, name=None, **device):
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 860}} | device)
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.on("page", watch)
        if name:
            context.add_init_script(f"if (location.host) localStorage.setItem('ostend:name', {name!r})")
        tab = context.new_page()
        tab.goto(url)
        return tab

    yield open_tab
    for context in contexts:
        context.close()
    assert not troubles


@pytest.fixture
def visit(site, open_tab):
    return lambda page, name="ana", **device: open_tab(f"{site.url}?token={TOKEN}#/{page}", name, **device)
