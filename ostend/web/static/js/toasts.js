// Short messages in the corner.
import { button, h } from "./dom.js";

const SHOWN_MS = 7000;
const MOST = 3;

export function toast(text, { kind = "", undo } = {}) {
  const shelf = document.querySelector(".toasts");
  const element = h(`.toast${kind}`, null, h("span", null, text));
  if (undo) element.append(button("Undo", () => (element.remove(), undo()), { kind: ".small" }));
  shelf.append(element);
  if (shelf.children.length > MOST) shelf.firstChild.remove();
  setTimeout(() => element.remove(), SHOWN_MS);
}

export function complain(error) {
  if (error.name !== "AbortError" && error.status !== 401) toast(error.message, { kind: ".error" });
}
