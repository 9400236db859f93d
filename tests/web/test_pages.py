"""The work that people do in the pages, in real Chromium. The log, read from Python, is the oracle."""

import csv
import time
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from ostend import Collection, OstendError
from tests.encoders.test_models import weights_folder
from tests.web.sites import COLOURS, EACH, MARKUP, PASSWORD, TOKEN, key, keys, serving, write_picture

QUERY = key("red", 0)
SEARCH = f"search?{urlencode({'key': QUERY})}"
GIVE_FILE = """([kind, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], "outside.png", { type: "image/png" }));
    const given = { dataTransfer: data, clipboardData: data, bubbles: true };
    document.body.dispatchEvent(new (kind === "drop" ? DragEvent : ClipboardEvent)(kind, given));
}"""
TYPE_AT_ONCE = """(keys) => keys.forEach((key) =>
    document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true })))"""


@pytest.fixture
def visit(site, open_tab):
    return lambda page, name="ana", **device: open_tab(f"{site.url}?token={TOKEN}#/{page}", name, **device)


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


def test_marking_by_click_key_and_range_with_undo(visit, collection):
    tab = visit("", name=None)
    assert "token" not in tab.url
    tab.locator(f"[data-key='{QUERY}']").click()
    first = shown(tab)
    assert first == [hit.key for hit in collection.search(QUERY)]
    tiles(tab).nth(0).click()
    answer(tab, "ana")
    expect(tiles(tab).nth(0)).to_have_attribute("data-state", "right")
    tiles(tab).nth(3).click(modifiers=["Shift"])
    tiles(tab).nth(4).click(button="right")
    for stroke in "ArrowRight", "r", "w", "r", "z", "ArrowRight", "Shift+W":
        tab.keyboard.press(stroke)
    question = shown(tab, "Questions")[0]
    tiles(tab, "Questions").first.click()
    right, wrong = {*first[:4], first[5], question}, {first[4], *first[6:10]}
    eventually(tab, lambda: marks_of(collection), [(right, wrong)])

    tab.keyboard.press("x")
    expect(tab.get_by_text("Page 2")).to_be_visible()
    eventually(tab, lambda: marks_of(collection), [(right, wrong | set(first[10:]))])
    second = collection.search(QUERY, positive=right, negative=wrong | set(first[10:]))
    assert set(shown(tab)) == {hit.key for hit in second}
    press(tab, "Undo")
    assert shown(tab) == first
    eventually(tab, lambda: marks_of(collection), [(right, wrong)])

    tab.reload()
    expect(tab.locator("[data-state=right]")).to_have_count(len(right))
    tiles(tab).nth(0).click()
    eventually(tab, lambda: marks_of(collection), [(right - {first[0]}, wrong)])
    (experience,) = collection.experiences("ana")
    assert (experience.query, experience.shown, experience.version) == (QUERY, first, second.version)
    assert question in experience.questions


def test_a_closed_tab_and_a_lost_connection_lose_no_mark(visit, site, collection):
    tab = visit(SEARCH)
    first, other = shown(tab), tab.context.new_page()
    tab.evaluate(TYPE_AT_ONCE, ["r", "w", "r"])
    tab.close()
    saved = [({first[0], first[2]}, {first[1]})]
    eventually(other, lambda: marks_of(collection), saved)

    other.route("**/api/experiences**", lambda route: route.abort())
    other.goto(f"{site.url}#/{SEARCH}")
    tiles(other).nth(7).click()
    expect(other.get_by_text("Kept here until the server answers")).to_be_visible()
    assert marks_of(collection) == saved
    later = other.context.new_page()
    later.goto(site.url)
    eventually(later, lambda: marks_of(collection), [*saved, ({first[7]}, set())])


def test_marks_outlast_a_proxys_404_and_a_catalog_that_is_open_elsewhere(visit, collection, monkeypatch):
    def refuse():
        raise OstendError("It is open on another host.")

    tab = visit(SEARCH)
    first = shown(tab)
    tab.route("**/api/experiences**", lambda route: route.fulfill(status=404, body="404 page not found"))
    tiles(tab).first.click()
    expect(tab.get_by_text("Kept here until the server answers")).to_be_visible()
    with monkeypatch.context() as patch:
        patch.setattr(collection.store.catalog.claim, "confirm", refuse)
        with tab.expect_response(lambda one: "experiences" in one.url and one.status != 404):
            tab.unroute("**/api/experiences**")
    eventually(tab, lambda: marks_of(collection), [({first[0]}, set())])


def test_an_open_tab_does_not_write_to_the_next_collection_at_its_address(collection, open_tab, tmp_path):
    other = Collection.from_backup(collection.backup().file, tmp_path / "other.ostend")
    with serving(collection) as site:
        tab = open_tab(f"{site.url}?token={TOKEN}#/{SEARCH}", "ana")
        first, port = shown(tab), urlsplit(site.url).port
        tab.route("**/api/**", lambda route: route.abort())
        tiles(tab).first.click()
    with serving(other, port=port):
        tab.context.request.get(f"{site.url}?token={TOKEN}")
        tab.unroute("**/api/**")
        expect(tab.get_by_text("other.ostend")).to_be_visible()
        assert shown(tab) == first
        expect(tab.locator("[data-state=right]")).to_have_count(0)
        assert marks_of(other) == []
    with serving(collection, port=port):
        eventually(tab, lambda: marks_of(collection), [({first[0]}, set())])


def test_a_model_that_ranks_as_plain_neighbours_is_not_called_learned(visit, collection):
    collection.withdraw(experiences=[one.id for one in collection.experiences()])
    collection.learn(workers=0)
    tab = visit(SEARCH)
    expect(tab.get_by_text("Page 1 · model 3")).to_be_visible()
    expect(tab.get_by_role("heading", name="Nearest images")).to_be_visible()


def test_search_by_text(open_tab, tmp_path):
    weights_folder("siglip")
    for name, colour in COLOURS.items():
        write_picture(tmp_path / key(name, 0), colour, 0)
    collection = Collection.create(tmp_path / "c", encoder="siglip")
    collection.add(tmp_path / "photos", workers=0)
    with serving(collection) as site:
        tab = open_tab(f"{site.url}?token={TOKEN}", "ana")
        tab.get_by_label("Describe what you are looking for").fill("a blue & <b>blue</b> square")
        tab.keyboard.press("Enter")
        assert shown(tab)[0] == key("blue", 0)
        tiles(tab).first.click()
        eventually(tab, lambda: marks_of(collection), [({key("blue", 0)}, set())])
        assert collection.experiences()[0].text == "a blue & <b>blue</b> square"


def test_filter_plain_neighbours_large_view_and_links(visit, collection):
    tab = visit(SEARCH)
    press(tab, "Add a condition")
    tab.get_by_label("Column").select_option("site")
    answer(tab, "far south")
    where = "site = 'far south'"
    expect(tab.get_by_role("textbox", name="Filter")).to_have_value(where)
    press(tab, "Plain neighbours")
    linked = tab.context.new_page()
    linked.goto(tab.url)
    for grid, learned in ("Results", True), ("Plain neighbours", False):
        assert shown(linked, grid) == [
            hit.key for hit in collection.search(QUERY, where=where, learned=learned)
        ]
    for stroke in " ", "ArrowRight", "r":
        linked.keyboard.press(stroke)
    expect(linked.locator(".viewer")).to_contain_text("3 of 20")
    expect(linked.locator(".viewer")).to_contain_text("far south")
    eventually(linked, lambda: marks_of(collection), [({shown(linked)[1]}, set())])


def test_a_dropped_pasted_or_chosen_picture(visit, collection, tmp_path):
    tab, file = visit(""), tmp_path / "outside.png"
    shown(tab, "Images")
    for way, colour in ("drop", (40, 70, 200)), ("paste", (50, 170, 70)), ("choose", (200, 50, 40)):
        write_picture(file, colour, 99)
        if way == "choose":
            tab.locator("input[type=file]").set_input_files(file)
        else:
            tab.evaluate(GIVE_FILE, [way, list(file.read_bytes())])
        eventually(tab, lambda: shown(tab), [hit.key for hit in collection.search(image=file)])
    tiles(tab).first.click()
    eventually(tab, lambda: [one.query for one in collection.experiences("ana")], [None])


def test_teaching_on_a_tablet(visit, collection):
    tab = visit("", viewport={"width": 820, "height": 1180}, has_touch=True, is_mobile=True)
    tab.get_by_role("button", name="Teach").tap()
    asked = shown(tab)
    tiles(tab).nth(0).tap()
    tiles(tab).nth(1).get_by_role("button", name="Wrong").tap()
    eventually(tab, lambda: marks_of(collection), [({asked[0]}, {asked[1]})])
    assert collection.experiences("ana")[0].questions == asked
    assert tab.evaluate("document.documentElement.scrollWidth") <= 820


def test_name_accept_split_merge_and_undo(visit, site, collection):
    red, before = site.concept_of("red"), len(collection.concepts())
    tab = visit("concepts")
    tab.locator(f"a[href='#/concept?id={red}']").click()
    press(tab, "Rename")
    answer(tab, "Red")
    expect(tab.get_by_role("heading", name="Red")).to_be_visible()
    typical = shown(tab, "Images")
    tiles(tab, "Images").nth(2).press("a")
    expect(tab.get_by_text("accepted", exact=True)).to_have_count(3)
    assert {(label.origin, label.who) for label in collection.labels(typical[:3])} == {("accepted", "ana")}

    tab.get_by_role("link", name="Borderline").click()
    eventually(
        tab, lambda: shown(tab, "Images"), [one.key for one in collection.concept_images(red, "borderline")]
    )
    borderline = shown(tab, "Images")
    tiles(tab, "Images").nth(0).click()
    tiles(tab, "Images").nth(3).click(modifiers=["Shift"])
    press(tab, "Split off…")
    answer(tab, "Pink")
    expect(tiles(tab, "Images")).to_have_count(len(typical) - 4)
    assert {label.key for label in collection.concept_images("Pink")} == set(borderline[:4])

    tab.get_by_role("link", name="Concepts").click()
    for name in "Red", "Pink":
        tab.get_by_label(f"Select {name}").check()
    press(tab, "Merge")
    expect(tab.locator(".concept-card")).to_have_count(before)
    assert collection.concept("Red").size == len(typical)
    tab.keyboard.press("z")
    expect(tab.locator(".concept-card")).to_have_count(before + 1)
    assert collection.concept("Pink").size == 4


def test_a_lasso_on_the_map_makes_a_concept(visit, api, collection):
    tab, places = visit("map"), api.get("/api/map").json()
    box = tab.locator("canvas").bounding_box()
    middle, bottom = box["x"] + box["width"] / 2, box["y"] + box["height"] - 1
    press(tab, "Lasso")
    tab.mouse.move(middle, bottom)
    tab.mouse.down()
    for x, y in (middle, 0), (0, 0), (0, bottom):
        tab.mouse.move(x, y, steps=3)
    tab.mouse.up()
    press(tab, "New concept…")
    answer(tab, "West")
    expect(tab.locator(".toast")).to_contain_text("West")
    west = {image for image, x in zip(places["images"], places["x"], strict=True) if x < places["side"] / 2}
    assert {label.image for label in collection.concept_images("West")} == west


def test_outliers_contested_images_and_an_audit(visit, site, collection, tmp_path):
    write_picture(tmp_path / "more/white.png", (255, 255, 255), 0)
    collection.add(tmp_path / "more", workers=0)
    tab, green = visit("review"), site.concept_of("green")
    tab.locator("[data-key='more/white.png']").click()
    press(tab, "Put into…")
    answer(tab, f"Concept {site.concept_of('blue')}")
    eventually(tab, lambda: collection.labels("more/white.png")[0].origin, "ruled")

    tab.get_by_role("link", name="Contested").click()
    expect(tab.locator(".dispute")).to_contain_text("1 wrong doubter")
    press(tab, "It does not")
    expect(tab.get_by_text("Nothing is contested")).to_be_visible()
    assert collection.labels(key("red", 8))[0].concept is None

    tab.get_by_role("link", name="Audit").click()
    press(tab, "Choose a concept")
    answer(tab, f"Concept {green}")
    tiles(tab, "Sample").first.click(button="right")
    expect(tab.get_by_role("button", name="Finish")).to_be_disabled()
    press(tab, "The rest are right")
    press(tab, "Finish")
    expect(tab.locator(".verdict")).to_contain_text(f"{EACH - 1} of {EACH} were right")
    audit = collection.concept(green).audit
    expect(tab.locator(".verdict")).to_contain_text(f"{audit.low:.0%} to {audit.high:.0%}")

    tab.get_by_role("link", name="History").click()
    press(tab.locator("tr").nth(1), "Undo")
    eventually(tab, lambda: collection.concept(green).audit, None)


def test_rollback_withdrawal_and_learning_from_the_dashboard(visit, collection):
    tab, (newest, older) = visit("dashboard"), [model.version for model in collection.models()]
    press(tab, "Roll back")
    press(tab.locator("dialog"), "Roll back")
    expect(tab.locator(".notice")).to_contain_text(f"Version {older} is held")
    press(tab.locator("tr", has_text="doubter"), "Withdraw")
    press(tab.locator("dialog"), "Withdraw")
    eventually(tab, lambda: collection.experiences("doubter"), [])
    press(tab, "Learn now")
    expect(tab.get_by_role("button", name="Tag")).to_have_count(3)
    assert collection.search(QUERY).version == older
    press(tab, "Release")
    expect(tab.locator(".pulse")).to_contain_text(f"model {newest + 1}")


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
