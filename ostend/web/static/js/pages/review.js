// What needs a curator's eye: outliers, contested images, audits, and the decisions so far.
import { get } from "../api.js";
import { decide, makeConcept, moveTo, undo } from "../deciding.js";
import { button, empty, fill, h, table, tabs } from "../dom.js";
import { endless, endlessGrid } from "../endless.js";
import { Grid } from "../grid.js";
import { onKeys } from "../keys.js";
import { caption, conceptChip, picture } from "../pictures.js";
import { link } from "../router.js";
import { selectingGrid } from "../selecting.js";
import { may } from "../session.js";
import { moment } from "../words.js";
import audit from "./audit.js";

const TABS = { outliers, contested, audit, history };
const titled = (name) => name[0].toUpperCase() + name.slice(1);

export default async function review(page, parameters, signal) {
  const tab = Object.hasOwn(TABS, parameters.tab) ? parameters.tab : "outliers";
  const links = Object.fromEntries(Object.keys(TABS).map((name) => [titled(name), link("review", { tab: name })]));
  const body = h("div");
  fill(page, h(".page-head", null, h("h1", null, "Review"), tabs(links, titled(tab))), body);
  await TABS[tab](body, parameters, signal);
}

/** Loads now and after each decision, and says so when there is nothing. */
function keepLoaded(list, container, hint, whenEmpty, signal) {
  const advice = hint.textContent;
  async function load() {
    await list.reload();
    fill(hint, container.children.length ? advice : whenEmpty);
  }
  addEventListener("decided", load, { signal });
  return load();
}

function outliers(body, _parameters, signal) {
  const { grid, dock } = selectingGrid("Outliers", { caption, commands: { "Put into…": moveTo, "New concept…": makeConcept } }, signal);
  const list = endlessGrid(grid, (offset, limit) => get("outliers", { offset, limit }, signal), signal);
  const hint = h(".hint", null, "Images that fit no concept well, strangest first, each with the nearest concept.");
  fill(body, hint, grid.element, list.element, dock);
  return keepLoaded(list, grid.element, hint, empty("No outliers", "No image is flagged as fitting no concept."), signal);
}

async function contested(body, _parameters, signal) {
  const typical = new Map((await get("concepts", { typical: 4 }, signal)).map(({ id, images }) => [id, images]));
  const cards = h("ul.disputes");
  const show = (some, first) => cards[first ? "replaceChildren" : "append"](...some.map((one) => dispute(one, typical)));
  const list = endless((offset, limit) => get("contested", { offset, limit }, signal), show, signal, 20);
  const hint = h(".hint", null, "People marked these both right and wrong. A curator's ruling beats any number of marks.");
  fill(body, hint, cards, list.element);
  onKeys(signal, { z: () => undo() });
  return keepLoaded(list, cards, hint, empty("Nothing is contested", "No image has been marked both right and wrong."), signal);
}

function dispute({ label, concept, name, right, wrong }, typical) {
  const keys = [label.key];
  const grid = new Grid("Contested image", {});
  grid.show([label]);
  const side = (votes, kind, word) => {
    const voters = [...Map.groupBy(votes, ({ user }) => user)].map(([user, own]) => (own.length > 1 ? `${user} (${own.length})` : user));
    const title = votes.map(({ user, time }) => `${user}, ${moment(time)}`).join("\n");
    return h("p", { title }, h(`span.badge.${kind}`, null, `${votes.length} ${word}`), " ", voters.join(", "));
  };
  const rule = (member) => () => decide(`concepts/${concept}/rule`, { keys, member });
  const verdicts = concept
    ? [button("It belongs", rule(true), { icon: "check" }), button("It does not", rule(false), { icon: "cross" })]
    : [button("New concept…", () => makeConcept(keys))];
  const subject = concept ? h("a", { href: link("concept", { id: concept }) }, conceptChip(concept, name)) : "In searches with no concept yet";
  const examples = h(".mosaic", null, (typical.get(concept) ?? []).map((one) => picture(one)));
  const account = [h("h2.clip", null, subject), examples, side(right, "good", "right"), side(wrong, "bad", "wrong")];
  const ruling = may("curator") && h(".row", null, verdicts, button("Put into…", () => moveTo(keys)));
  return h("li.card.dispute", null, grid.element, h("div", null, account, ruling));
}

async function history(body, _parameters, signal) {
  function row({ id, summary, user, time, undone }) {
    const action = may("curator") && !undone && button("Undo", () => undo(id), { kind: ".small" });
    const cells = [h("td", null, summary), h("td", null, user), h("td.whole", null, moment(time)), h("td.n", null, action)];
    return h(undone ? "tr.undone" : "tr", null, cells);
  }

  async function load() {
    const decisions = await get("decisions", { limit: 500 }, signal);
    const list = h(".card", null, table(["Decision", "Who", "When", ""], decisions.map(row)));
    fill(body, decisions.length ? list : empty("No decisions yet", "Names, merges, splits and rulings are listed here, each with its undo."));
  }

  addEventListener("decided", load, { signal });
  onKeys(signal, { z: () => undo() });
  await load();
}
