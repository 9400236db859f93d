// A search's results, to be marked right or wrong.
import { get } from "../api.js";
import { button, empty, fill, h, iconButton } from "../dom.js";
import { Grid } from "../grid.js";
import { Inquiry } from "../inquiry.js";
import { onKeys } from "../keys.js";
import { markingGrid } from "../marking.js";
import { saveState } from "../outbox.js";
import { caption, conceptChip, picture } from "../pictures.js";
import { pulse } from "../pulse.js";
import { queryBar } from "../query-bar.js";
import { go, link } from "../router.js";
import { ensureName, knownName, may } from "../session.js";
import { fileName, percent } from "../words.js";

const SAVE_STATES = { saved: "Saved", saving: "Saving…", stalled: "Kept here until the server answers" };

export default async function search(page, parameters, signal) {
  const inquiry = new Inquiry(parameters);
  const { marks } = inquiry;
  const marking = may("marker");
  let [comparing, turning] = ["plain" in parameters, false];

  const gridOf = (label, text) => (marking ? markingGrid(label, marks, mark, text) : new Grid(label, { caption: text }));
  const scored = (item) => caption(item, item.score.toFixed(3));
  const results = gridOf("Results", (item) => (inquiry.page.lesson ? caption(item, percent(item.score)) : scored(item)));
  const [plain, questions] = [gridOf("Plain neighbours", (item) => scored({ ...item, concept: null })), gridOf("Questions")];

  const [heading, nothing, tally, saved] = [h("header"), h("div"), h("span"), h("span.saved", { role: "status" })];
  const plainSide = h("section", null, h("header", null, h("h2", null, "Plain neighbours"), h("span.muted.clip", null, "with nothing learned")), plain.element);
  const rankings = h(".rankings", null, h("section", null, heading, nothing, results.element), plainSide);
  const note = h("p.muted", null, "Are these what you are looking for too? Answers here teach it most.");
  const strip = h("section.card.questions", null, h("h2", null, "Ostend is unsure"), note, questions.element);
  const compare = button("Plain neighbours", togglePlain, { icon: "columns", key: "P" });
  const back = iconButton("left", "Previous page", () => turn(-1));
  const undoButton = button("Undo", undo, { icon: "undo", key: "Z" });
  const rest = button("The rest are wrong", restAreWrong, { key: "X" });
  const next = button("Next page", () => turn(1), { kind: ".primary", key: "N" });

  async function mark(keys, value) {
    if (!knownName() && !(await ensureName())) return false;
    marks.set(keys, value);
    paint();
    return true;
  }

  async function restAreWrong() {
    const unmarked = inquiry.page.hits.map(({ key }) => key).filter((key) => !marks.of(key));
    if (!turning && (await mark(unmarked, "wrong"))) await turn(1);
  }

  function undo() {
    if (turning) return;
    const before = inquiry.page;
    inquiry.undo();
    return inquiry.page === before ? paint() : showPage();
  }

  async function turn(by) {
    if (turning || inquiry.at + by < 0 || (by > 0 && !inquiry.page.hits.length)) return;
    rankings.ariaBusy = turning = true;
    await inquiry.turnTo(inquiry.at + by, signal).finally(() => (rankings.ariaBusy = turning = false));
    await showPage();
  }

  function togglePlain() {
    comparing = !comparing;
    history.replaceState(history.state, "", link("search", { ...parameters, plain: comparing ? 1 : null }));
    return showPlain();
  }

  async function showPlain() {
    const shown = inquiry.page;
    compare.ariaPressed = comparing;
    plainSide.hidden = !comparing;
    rankings.classList.toggle("both", comparing);
    plain.show([]);
    const hits = comparing ? await inquiry.plainNeighbours(signal) : [];
    if (inquiry.page === shown) plain.show(hits);
  }

  function showPage() {
    const { hits, version, lesson } = inquiry.page;
    const learned = version && !(version === pulse.version && pulse.candidate === "plain");
    const title = lesson ? "Which are the same kind of thing?" : learned ? "Learned ranking" : "Nearest images";
    const how = matchMedia("(hover: hover)").matches ? "Click the right ones, and right-click the wrong." : "Tap the right ones.";
    const place = `Page ${inquiry.at + 1}${version ? ` · model ${version}` : ""}`;
    fill(heading, h("h2.whole", null, title), h("span.muted.whole.grow", null, place), marking && h("span.how.muted.clip", null, how));
    fill(nothing, !hits.length && empty("No more images", inquiry.where ? "Try another filter." : "You have seen them all."));
    results.show(hits);
    questions.show(inquiry.page.questions);
    strip.hidden = !marking || !questions.items.length;
    scrollTo(0, 0);
    results.focus(0, { preventScroll: true });
    paint();
    return showPlain();
  }

  function paint() {
    [results, plain, questions].forEach((grid) => grid.paint());
    fill(tally, marks.tally());
    back.disabled = inquiry.at === 0;
    undoButton.disabled = !marks.history.length;
    next.disabled = rest.disabled = !inquiry.page.hits.length;
    inquiry.remember();
    paintSaved();
  }

  function paintSaved() {
    fill(saved, inquiry.user ? SAVE_STATES[saveState()] : "");
    saved.hidden = !inquiry.user;
  }

  const another = parameters.teach && button("Teach another", () => go("search", parameters), { icon: "spark" });
  fill(page, queryBar(parameters, another, compare));
  await inquiry.turnTo(inquiry.at, signal);
  if (parameters.teach && !inquiry.query.key) return page.append(empty("Nothing to ask", "There are too few images."));
  const query = h("section.card", null, h("h2", null, "Query"));
  const dock = h(".dock", null, marking && [tally, saved, undoButton, rest], back, next);
  page.append(h(".search", null, h("aside", null, query, strip), rankings), dock);
  addEventListener("outbox", paintSaved, { signal });
  onKeys(signal, { ...results.entryKeys, n: () => turn(1), b: () => turn(-1), p: togglePlain, ...(marking && { x: restAreWrong, z: undo }) });
  await Promise.all([showPage(), describe(inquiry.query, signal).then((parts) => query.append(...parts))]);
}

async function describe({ key, text, picture: upload }, signal) {
  if (text) return [h("blockquote", null, `“${text}”`)];
  if (upload) return [picture({}, `api/pictures/${encodeURIComponent(upload)}`), h("p.muted", null, "A picture from outside")];
  const { label } = await get("image", { key }, signal);
  const concept = label.concept ? [h("a.clip", { href: link("concept", { id: label.concept }) }, conceptChip(label.concept, label.name))] : [];
  return [picture(label), h("p.muted.clip", { title: key }, fileName(key)), ...concept];
}
