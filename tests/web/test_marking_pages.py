"""Marking in the browser, and that no mark is lost on its way to the log."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

from ostend import Collection, OstendError
from tests.web.sites import TOKEN, serving
from tests.web.tabs import QUERY, SEARCH, answer, eventually, marks_of, press, shown, tiles

TYPE_AT_ONCE = """(keys) => keys.forEach((key) =>
    document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true })))"""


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


def test_teaching_on_a_tablet(visit, collection):
    tab = visit("", viewport={"width": 820, "height": 1180}, has_touch=True, is_mobile=True)
    tab.get_by_role("button", name="Teach").tap()
    asked = shown(tab)
    tiles(tab).nth(0).tap()
    tiles(tab).nth(1).get_by_role("button", name="Wrong").tap()
    eventually(tab, lambda: marks_of(collection), [({asked[0]}, {asked[1]})])
    assert collection.experiences("ana")[0].questions == asked
    assert tab.evaluate("document.documentElement.scrollWidth") <= 820
