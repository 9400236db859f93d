// One concept: its images from typical to borderline, and what a curator can decide about it.
import { get } from "../api.js";
import { chooseConcept, decide, makeConcept, moveTo } from "../deciding.js";
import { ask, askText } from "../dialogs.js";
import { button, fill, h, iconButton, table, tabs } from "../dom.js";
import { endlessGrid } from "../endless.js";
import { conceptChip } from "../pictures.js";
import { go, link } from "../router.js";
import { selectingGrid } from "../selecting.js";
import { may } from "../session.js";
import { conceptName, fileName, number, percent } from "../words.js";
import { vitals } from "./concepts.js";

const BY_A_PERSON = ["ruled", "accepted", "imported"];
const COUNTS_SHOWN = 200;

function caption({ key, origin, who, probability }) {
  const standing = BY_A_PERSON.includes(origin)
    ? h("span.badge.good", { title: `by ${who}` }, origin)
    : h("span", { title: origin }, probability === null ? "" : percent(probability));
  return [h("span.clip", null, fileName(key)), standing];
}

export default async function concept(page, { id, order = "typical" }, signal) {
  const path = `concepts/${Number(id)}`;
  const head = h(".page-head");

  // The keys that are shown, and not `down_to`: a new model may have changed the order since.
  const acceptDownTo = (item) => decide(`${path}/accept`, { keys: grid.items.slice(0, grid.items.indexOf(item) + 1).map(({ key }) => key) });
  const actions = order === "typical" ? [{ icon: "downTo", label: "Accept down to here", key: "a", run: acceptDownTo }] : [];
  const commands = {
    Accept: (keys) => decide(`${path}/accept`, { keys }),
    "Not this concept": (keys) => decide(`${path}/rule`, { keys, member: false }),
    "Move to…": moveTo,
    "Split off…": (keys) => makeConcept(keys, `${path}/split`),
  };
  const { grid, dock } = selectingGrid("Images", { caption, commands, actions }, signal);
  const list = endlessGrid(grid, (offset, limit) => get(`${path}/images`, { order, offset, limit }, signal), signal);

  async function rename(shown) {
    const name = await askText("Name this concept", { label: "Name", value: shown.name });
    if (name !== null && name !== (shown.name ?? "")) await decide(`${path}/name`, { name: name || null });
  }

  async function merge(shown) {
    const other = await chooseConcept(`Merge into ${conceptName(shown.id, shown.name)}`, shown.id);
    if (other) await decide("concepts/merge", { concepts: [shown.id, other.id] });
  }

  async function load() {
    const [shown] = await Promise.all([get(path, {}, signal), list.reload()]);
    fill(
      head,
      h("h1", null, conceptChip(shown.id, shown.name)),
      may("curator") && iconButton("pencil", "Rename", () => rename(shown)),
      vitals(shown),
      h("span.muted.grow", null, shown.decided ? `${number(shown.decided)} placed by a person` : ""),
      tabs({ Typical: link("concept", { id }), Borderline: link("concept", { id, order: "borderline" }) }, order === "typical" ? "Typical" : "Borderline"),
      button("Count by…", () => showCounts(shown.id)),
      may("curator") && [
        button("Merge with…", () => merge(shown)),
        button("Split in two", () => decide(`${path}/split`, {}), { title: "By looks. To choose the images yourself, select them." }),
        button("Audit", () => go("review", { tab: "audit", concept: shown.id })),
      ],
    );
  }

  async function reload() {
    const at = [...grid.element.children].indexOf(document.activeElement.closest(".tile"));
    // An undo can take away the very concept that is shown.
    await load().catch((error) => (error.status === 400 ? go("concepts") : Promise.reject(error)));
    if (at >= 0) grid.focus(at, { preventScroll: true });
  }

  fill(page, head, grid.element, list.element, dock);
  addEventListener("decided", reload, { signal });
  await load();
}

async function showCounts(concept) {
  const names = [...(await get("columns")).map(({ name }) => name), "folder", "date"];
  const column = h("select", { onchange: count }, names.map((name) => h("option", { value: name }, name)));
  const counts = h(".counts");

  async function count() {
    const found = (await get("counts", { column: column.value, concept })).sort((a, b) => b.images - a.images);
    const row = ({ value, images }) => h("tr", null, h("td", null, value ?? "no value"), h("td.n", null, number(images)));
    const more = found.length > COUNTS_SHOWN && h("p.muted", null, `and ${number(found.length - COUNTS_SHOWN)} more`);
    fill(counts, table([], found.slice(0, COUNTS_SHOWN).map(row)), more);
  }

  await count();
  await ask("Count its images", [h("label", null, "By", column), counts]);
}
