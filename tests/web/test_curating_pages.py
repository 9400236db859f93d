"""A curator's work in the browser: concepts, the map, review and the dashboard."""

from playwright.sync_api import expect

from tests.web.sites import EACH, key, write_picture
from tests.web.tabs import QUERY, answer, eventually, press, shown, tiles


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
