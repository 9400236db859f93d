// The ways to start a search: words, a filter, and a picture that is chosen, dropped or pasted.
import { get, request } from "./api.js";
import { ask } from "./dialogs.js";
import { button, fill, h, icon, iconButton } from "./dom.js";
import { go, here } from "./router.js";
import { session } from "./session.js";
import { toast } from "./toasts.js";
import { count } from "./words.js";

const ORDERED = { is: "=", "is not": "!=", "is at least": ">=", "is at most": "<=" };
const WORDED = { is: "=", "is not": "!=", contains: "contains" };
const BUILT_IN = [{ name: "folder", kind: "text" }, { name: "date", kind: "date" }, { name: "key", kind: "text" }];

export const quoted = (text) => `'${text.replaceAll("'", "''")}'`;

export function queryBar(parameters, ...more) {
  const { reads_text: readsText, reads_images: readsImages } = session.collection;
  const typed = parameters.text ?? parameters.name ?? "";
  const invitation = readsText ? "Describe what you are looking for" : "Find an image by its name";
  const words = h("input", { type: "search", id: "words", value: typed, placeholder: invitation, "aria-label": invitation });
  const filter = h("input", { value: parameters.where, placeholder: "Filter, such as date >= 2024", "aria-label": "Filter", autocapitalize: "none" });
  const file = h("input", { type: "file", hidden: true, onchange: () => searchByPicture(file.files[0]) });

  function submit(event) {
    event?.preventDefault();
    const [text, where] = [words.value.trim(), filter.value.trim()];
    if (text === typed) go(here().page, { ...here().parameters, where });
    else if (text && readsText) go("search", { text, where });
    else go("", { name: text, where });
  }

  async function addCondition() {
    const condition = await askCondition();
    if (!condition) return;
    const before = /\sor\s/i.test(filter.value) ? `(${filter.value})` : filter.value.trim();
    filter.value = before ? `${before} and ${condition}` : condition;
    submit();
  }

  return h(
    "form.query-bar",
    { role: "search", onsubmit: submit },
    h(".field", null, icon("search"), words),
    h(".field", null, icon("filter"), filter, iconButton("plus", "Add a condition", addCondition)),
    readsImages && [button("Picture", () => file.click(), { icon: "picture", title: "Search with a picture. You can also drop or paste one." }), file],
    more,
    h("button", { hidden: true }), // Enter sends a form with two fields only if it has one
  );
}

async function askCondition() {
  const columns = [...(await get("columns")), ...BUILT_IN];
  const column = h("select", { onchange: offer }, columns.map(({ name }) => h("option", null, name)));
  const [operator, known] = [h("select"), h("datalist", { id: "known-values" })];
  const value = h("input", { list: "known-values", required: true, autocomplete: "off" });

  async function offer() {
    const { name, kind } = columns[column.selectedIndex];
    fill(operator, Object.entries(kind === "text" ? WORDED : ORDERED).map(([label, sign]) => h("option", { value: sign }, label)));
    fill(known);
    value.type = kind === "date" ? "date" : "text";
    const values = kind === "date" ? [] : await get("columns/values", { column: name });
    if (columns[column.selectedIndex].name === name) fill(known, values.map(([one, images]) => h("option", { value: one }, count(images, "image"))));
  }

  offer();
  const plain = (text) => (/^[\w.-]+$/.test(text) && text.toLowerCase() !== "not" ? text : quoted(text));
  const fields = [h("label", null, "Column", column), h("label", null, "Test", operator), h("label", null, "Value", value), known];
  const answer = () => `${plain(columns[column.selectedIndex].name)} ${operator.value} ${plain(value.value)}`;
  return ask("Filter", fields, { confirm: "Apply", answer });
}

async function searchByPicture(file) {
  if (!file) return;
  if (file.size > 2 ** 20) toast("Reading the picture…");
  const { picture } = await (await request("api/pictures", { method: "POST", body: file })).json();
  go("search", { picture, where: here().parameters.where });
}

export function acceptPictures() {
  const hovering = (on) => document.body.classList.toggle("dropping", on);
  addEventListener("paste", (event) => searchByPicture(event.clipboardData.files[0]));
  addEventListener("dragleave", (event) => event.relatedTarget || hovering(false));
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    hovering(true);
  });
  addEventListener("drop", (event) => {
    hovering(false);
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    searchByPicture(event.dataTransfer.files[0]);
  });
}
