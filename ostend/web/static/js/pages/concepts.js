// Every concept as a card, with its typical images, size and growth.
import { get } from "../api.js";
import { decide, matching, undo } from "../deciding.js";
import { button, empty, fill, h, icon } from "../dom.js";
import { endless } from "../endless.js";
import { onKeys } from "../keys.js";
import { conceptChip, picture } from "../pictures.js";
import { pulse } from "../pulse.js";
import { link } from "../router.js";
import { may } from "../session.js";
import { conceptName, count, number, percent } from "../words.js";

const CARDS_AT_ONCE = 30;
const ORDERS = {
  "Largest first": (a, b) => b.size - a.size,
  "Smallest first": (a, b) => a.size - b.size,
  "Fastest growing": (a, b) => b.growth - a.growth,
  "By name": (a, b) => !a.name - !b.name || (a.name ?? "").localeCompare(b.name ?? "") || a.id - b.id,
};

export function vitals({ size, growth, audit }) {
  return [
    h("span.muted", null, count(size, "image")),
    !!growth && h(`span.badge${growth > 0 ? ".good" : ""}`, { title: "Since the model before" }, `${growth > 0 ? "+" : "−"}${number(Math.abs(growth))}`),
    audit && h("span.badge", { title: `Audited: ${percent(audit.low)} to ${percent(audit.high)}` }, `${percent(audit.precision)} right`),
  ];
}

export default async function concepts(page, _parameters, signal) {
  let [all, version] = [[], pulse.version];
  const chosen = new Set();
  const [title, cards, nothing, dock] = [h("h1.grow", null, "Concepts"), h("ul.cards"), h("div"), h(".dock", { hidden: true })];
  const words = h("input", { type: "search", "aria-label": "Find a concept", placeholder: "Find a concept", oninput: () => list.reload() });
  const order = h("select", { "aria-label": "Order", onchange: () => list.reload() }, Object.keys(ORDERS).map((name) => h("option", null, name)));
  const part = (offset, limit) => matching(all, words.value).sort(ORDERS[order.value]).slice(offset, offset + limit);
  const list = endless(part, (some, first) => cards[first ? "replaceChildren" : "append"](...some.map(card)), signal, CARDS_AT_ONCE);

  function card(concept) {
    const { id, name, images } = concept;
    const onchange = (event) => (chosen[event.target.checked ? "add" : "delete"](id), showDock());
    const face = [h(".mosaic", null, images.map((one) => picture(one))), h("h2", null, conceptChip(id, name)), h("p", null, vitals(concept))];
    const box = h("input", { type: "checkbox", checked: chosen.has(id), "aria-label": `Select ${conceptName(id, name)}`, onchange });
    return h("li.card.concept-card", null, h("a", { href: link("concept", { id }) }, face), may("curator") && box);
  }

  function showDock() {
    const largestFirst = all.filter(({ id }) => chosen.has(id)).map(({ id }) => id);
    const merge = button("Merge", () => decide("concepts/merge", { concepts: largestFirst }), { kind: ".primary" });
    merge.disabled = chosen.size < 2;
    fill(dock, h("span", null, `${chosen.size} selected`), merge).hidden = !chosen.size;
  }

  async function load() {
    version = pulse.version;
    all = await get("concepts", { typical: 4 }, signal);
    fill(title, count(all.length, "concept"));
    fill(nothing, !all.length && empty("No concepts yet", "Search and mark some results, and Ostend learns what you are after. Or draw a lasso on the map."));
    showDock();
    await list.reload();
  }

  const download = h("a.button", { href: "api/export", download: true }, icon("downTo"), "Export labels");
  fill(page, h(".page-head", null, title, words, order, download), nothing, cards, list.element, dock);
  addEventListener("decided", () => (chosen.clear(), load()), { signal });
  addEventListener("pulse", () => pulse.version !== version && load(), { signal });
  onKeys(signal, { z: () => undo() });
  await load();
}
