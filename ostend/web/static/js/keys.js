// Keyboard shortcuts, and the sheet that lists them.
import { ask } from "./dialogs.js";
import { h } from "./dom.js";

const SHEET = {
  Anywhere: { "/": "Go to the search box", "?": "This sheet", Z: "Undo" },
  "In a grid": { "← ↑ → ↓": "Move", Space: "Large view", S: "Search from this image" },
  Marking: {
    R: "Right (or click)",
    W: "Wrong (or right-click)",
    "Shift R": "Right, from the last mark to here (or shift-click)",
    "Shift W": "Wrong, from the last mark to here",
    X: "The rest are wrong, and on to the next page",
    "N B": "Next page, and back",
    P: "Plain neighbours beside the ranking",
  },
  Curating: { Enter: "Select (with Shift, a range)", A: "Accept down to here", Esc: "Clear the selection" },
  Map: { "+ − 0": "Zoom in, out and to fit", L: "Lasso (or shift-drag)", Enter: "Select all in view" },
};

/** The key in lower case; null with a modifier that belongs to the browser, or while a person types. */
export function shortcut(event) {
  const key = event.key.toLowerCase();
  if (event.defaultPrevented || event.altKey || event.target.closest("input:not([type=checkbox]), select, textarea")) return null;
  return (event.ctrlKey || event.metaKey) && key !== "z" ? null : key;
}

/** Binds keys for as long as a page is shown. A held key acts once, since some of these mark a whole page. */
export function onKeys(signal, handlers) {
  function handle(event) {
    const handler = handlers[shortcut(event)];
    if (!handler || event.target.closest("dialog") || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    if (!event.repeat) handler(event);
  }
  document.addEventListener("keydown", handle, { signal });
}

export function showShortcuts() {
  const line = ([keys, meaning]) => [h("span", null, keys.split(" ").map((key) => h("kbd", null, key))), h("span", null, meaning)];
  const groups = Object.entries(SHEET).map(([title, keys]) => [h("h3", null, title), ...Object.entries(keys).flatMap(line)]);
  ask("Keyboard", [h(".shortcuts", null, groups), h("p", null, h("a", { href: "api/docs" }, "REST API"))]);
}
