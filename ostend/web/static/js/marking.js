// Right and wrong marks with their undo, and grids in which to make them.
import { h } from "./dom.js";
import { Grid, SEARCH_FROM } from "./grid.js";

export class Marks {
  /** `changed(pairs)` hears of each change first, as [key, "right" | "wrong" | null], and may throw to stop it. */
  constructor(changed, { pairs = [], history = [] } = {}) {
    Object.assign(this, { changed, history, byKey: new Map(pairs) });
  }

  of = (key) => this.byKey.get(key) ?? null;
  keys = (mark) => [...this.byKey.keys()].filter((key) => this.of(key) === mark);

  set(keys, mark) {
    const before = keys.filter((key) => this.of(key) !== mark).map((key) => [key, this.of(key)]);
    if (!before.length) return;
    this.#apply(before.map(([key]) => [key, mark]));
    this.history.push(before);
  }

  undo() {
    if (this.history.length) this.#apply(this.history.at(-1));
    this.history.pop();
  }

  tally() {
    const [right, wrong] = [this.keys("right").length, this.keys("wrong").length];
    return h("span.tally", null, h("span.badge.good", null, `${right} right`), h("span.badge.bad", null, `${wrong} wrong`));
  }

  toJSON() {
    return { pairs: [...this.byKey], history: this.history };
  }

  #apply(pairs) {
    this.changed(pairs);
    pairs.forEach(([key, mark]) => (mark ? this.byKey.set(key, mark) : this.byKey.delete(key)));
  }
}

/** `mark(keys, value)` makes the marks. Giving an image the mark that it has takes the mark away. */
export function markingGrid(label, marks, mark, caption) {
  let last = "right";

  function give(value, item, event) {
    const keys = grid.span(item, event).map((one) => one.key);
    last = value;
    mark(keys, !event.shiftKey && marks.of(item.key) === value ? null : value);
  }

  const action = (value, icon, label, key) => ({ icon, label, key, advances: true, run: (item, event) => give(value, item, event) });
  const grid = new Grid(label, {
    caption,
    state: (item) => marks.of(item.key),
    pick: (item, event) => give(event.shiftKey ? last : event.altKey ? "wrong" : "right", item, event),
    actions: [action("right", "check", "Right", "r"), action("wrong", "cross", "Wrong", "w"), SEARCH_FROM],
  });
  grid.element.addEventListener("contextmenu", (event) => {
    const item = grid.items[[...grid.element.children].indexOf(event.target.closest(".tile"))];
    if (!item) return;
    event.preventDefault();
    give("wrong", item, event);
  });
  return grid;
}
