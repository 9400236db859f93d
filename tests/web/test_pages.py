"""What holds on every page: users' text, an empty collection, signing in."""

import csv
from urllib.parse import urlencode

from playwright.sync_api import expect

from ostend import Collection
from tests.web.sites import MARKUP, PASSWORD, TOKEN, key, keys, serving, write_picture
from tests.web.tabs import QUERY, SEARCH, eventually, marks_of, press, shown, tiles


def test_names_and_metadata_stay_text(visit, site, collection, tmp_path):
    write_picture(tmp_path / f"more/{MARKUP}.png", (200, 50, 40), 99)
    collection.add(tmp_path / "more", workers=0)
    odd, red = f"more/{MARKUP}.png", site.concept_of("red")
    with (tmp_path / "odd.csv").open("w", newline="") as table:
        csv.writer(table).writerows([["key", MARKUP], [odd, MARKUP]])
    collection.import_metadata(tmp_path / "odd.csv")
    collection.name_concept(red, MARKUP, by=MARKUP)
    collection.record(MARKUP, QUERY, keys("red", [9, 10]), [key("red", 11)])
    collection.tag(MARKUP)
    tab = visit("", name=MARKUP)
    tab.get_by_role("searchbox").fill(MARKUP)
    tab.keyboard.press("Enter")
    eventually(tab, lambda: shown(tab, "Images"), [odd])
    tiles(tab, "Images").first.press(" ")
    expect(tab.locator(".facts").get_by_text(MARKUP, exact=True)).to_have_count(3)
    pages = f"search?{urlencode({'key': odd})}", "concepts", f"concept?id={red}", "review?tab=contested"
    for page in *pages, "review?tab=history", "dashboard", f"search?{urlencode({'key': MARKUP[:28]})}":
        tab.goto(f"{site.url}#/{page}")
        expect(tab.locator("main")).to_contain_text(MARKUP[:28])
        expect(tab.locator("img[onerror]")).to_have_count(0)


def test_an_empty_collection_fills_while_it_is_shown(open_tab, tmp_path):
    with serving(Collection.create(tmp_path / "new", encoder="classic"), prefix="/lab") as site:
        tab = open_tab(f"{site.url}?token={TOKEN}")
        pages = {
            "Concepts": "No concepts",
            "Map": "No images",
            "Review": "No outliers",
            "Dashboard": "No model",
        }
        for page, words in (pages | {"Search": "No images yet"}).items():
            tab.get_by_role("link", name=page, exact=True).click()
            expect(tab.locator("main")).to_contain_text(words)
        for number in range(3):
            write_picture(tmp_path / key("red", number), (200, 50, 40), number)
        site.collection.add(tmp_path / "photos", workers=0)
        tiles(tab, "Images").first.click()
        expect(tiles(tab)).to_have_count(2)
        expect(tiles(tab).first.locator("img")).to_have_js_property("naturalWidth", 60)


def test_signing_in_keeps_the_link_and_the_role(site, open_tab, collection):
    site.account("vic", "viewer")
    site.account("mia", "marker")
    tab = open_tab(f"{site.url}#/{SEARCH}")

    def sign_in(name, password):
        tab.get_by_label("Name", exact=True).fill(name)
        tab.get_by_label("Password").fill(password)
        press(tab, "Sign in")

    sign_in("vic", "a wrong guess")
    expect(tab.get_by_role("alert")).to_contain_text("wrong")
    sign_in("vic", PASSWORD)
    first = shown(tab)
    expect(tab.get_by_role("button", name="The rest are wrong")).to_have_count(0)
    press(tab, "vic")
    press(tab, "Sign out")
    sign_in("mia", PASSWORD)
    tiles(tab).first.click()
    eventually(tab, lambda: marks_of(collection, "mia"), [({first[0]}, set())])


def test_the_api_page_sends_a_request(visit, site, collection):
    tab = visit("")
    tab.goto(f"{site.url}api/docs")
    operation = tab.locator("details").first
    operation.get_by_text("/api/search").click()
    operation.get_by_label("key", exact=True).fill(QUERY)
    press(operation, "Send")
    expect(operation.locator("pre")).to_contain_text(collection.search(QUERY)[0].key)
