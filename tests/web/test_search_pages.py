"""The ways to search in the browser."""

from playwright.sync_api import expect

from ostend import Collection
from tests.encoders.test_models import weights_folder
from tests.web.sites import COLOURS, TOKEN, key, serving, write_picture
from tests.web.tabs import QUERY, SEARCH, answer, eventually, marks_of, press, shown, tiles

GIVE_FILE = """([kind, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], "outside.png", { type: "image/png" }));
    const given = { dataTransfer: data, clipboardData: data, bubbles: true };
    document.body.dispatchEvent(new (kind === "drop" ? DragEvent : ClipboardEvent)(kind, given));
}"""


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
