// A grid in which a curator selects images, with a dock of what can be done to them.
import { undo } from "./deciding.js";
import { button, fill, h, iconButton } from "./dom.js";
import { Grid, SEARCH_FROM } from "./grid.js";
import { onKeys } from "./keys.js";
import { may } from "./session.js";
import { number } from "./words.js";

/** `commands` maps labels to functions of the selected keys. A decision clears the selection. */
export function selectingGrid(label, { caption, commands, actions = [] }, signal) {
  const selected = new Set();
  const dock = h(".dock", { hidden: true });

  function pick(item, event) {
    const adding = event.shiftKey || !selected.has(item.key);
    grid.span(item, event).forEach(({ key }) => (adding ? selected.add(key) : selected.delete(key)));
    update();
  }

  function clear() {
    selected.clear();
    update();
  }

  function update() {
    const buttons = Object.entries(commands).map(([name, run]) => button(name, () => run([...selected])));
    fill(dock, h("span", null, `${number(selected.size)} selected`), buttons, iconButton("cross", "Clear the selection", clear));
    dock.hidden = !selected.size;
    grid.paint();
  }

  const curating = { pick, actions: [...actions, SEARCH_FROM], state: ({ key }) => (selected.has(key) ? "selected" : null) };
  const grid = new Grid(label, { caption, ...(may("curator") && curating) });
  addEventListener("decided", clear, { signal });
  onKeys(signal, { ...grid.entryKeys, escape: clear, z: () => undo() });
  return { grid, dock };
}
