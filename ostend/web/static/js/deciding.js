// Curators' decisions, each with its undo. Pages listen for "decided" and show the new state.
import { get, write } from "./api.js";
import { ask, askText } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { conceptChip, picture } from "./pictures.js";
import { ensureName } from "./session.js";
import { toast } from "./toasts.js";
import { conceptName, count, number } from "./words.js";

const CHOICES_SHOWN = 50;
const undoable = [];

/** Resolves to the server's answer, or to null if the person gave no name. */
export async function decide(path, body, summary = undefined) {
  const by = await ensureName();
  if (!by) return null;
  const answer = await write(path, { ...body, by });
  const entry = answer.id ?? answer.entry;
  undoable.push(entry);
  toast(summary ?? answer.summary, { undo: () => undo(entry) });
  dispatchEvent(new Event("decided"));
  return answer;
}

/** By default, the last decision made in this tab. */
export async function undo(entry = undoable.at(-1)) {
  const by = entry && (await ensureName());
  if (!by) return;
  if (undoable.includes(entry)) undoable.splice(undoable.indexOf(entry), 1);
  await write(`entries/${entry}/undo`, { by });
  toast("Undone");
  dispatchEvent(new Event("decided"));
}

/** For `path`, "concepts" makes a new concept, and a concept's "split" takes it out of that one. */
export async function makeConcept(keys, path = "concepts") {
  const note = `Of ${count(keys.length, "image")}. The next run of learning finds more like them.`;
  const name = await askText("New concept", { label: "Name (optional)", note, confirm: "Create" });
  return name === null ? null : decide(path, { keys, name: name || null });
}

export async function moveTo(keys) {
  const concept = await chooseConcept(`Put ${count(keys.length, "image")} into`);
  return concept && decide(`concepts/${concept.id}/rule`, { keys });
}

export function matching(concepts, words) {
  return concepts.filter(({ id, name }) => conceptName(id, name).toLowerCase().includes(words.trim().toLowerCase()));
}

export async function chooseConcept(title, except = null) {
  const concepts = (await get("concepts", { typical: 1 })).filter(({ id }) => id !== except);
  const list = h(".choices");
  const words = h("input", { type: "search", placeholder: "Find a concept", "aria-label": "Find a concept", oninput: offer });

  function offer() {
    const choice = ({ id, name, size, images }) =>
      h("button", { value: id }, images.map((one) => picture(one)), conceptChip(id, name), h("span.grow"), h("span.muted", null, number(size)));
    const found = matching(concepts, words.value).slice(0, CHOICES_SHOWN);
    fill(list, found.length ? found.map(choice) : h("p.empty", null, "No concept"));
  }

  offer();
  return ask(title, [words, list], { answer: (chosen) => concepts.find(({ id }) => `${id}` === chosen?.value) ?? null });
}
