// A grid of pictures that works by mouse, touch and keyboard. It knows nothing of marks or selections.
import { h, iconButton } from "./dom.js";
import { shortcut } from "./keys.js";
import { picture } from "./pictures.js";
import { go } from "./router.js";
import { openViewer } from "./viewer.js";

export const SEARCH_FROM = { icon: "search", label: "Search from this", key: "s", run: (item) => go("search", { key: item.key }) };

export class Grid {
  items = [];
  #anchor = null;

  /**
   * `pick(item, event)` answers a click or Enter, and `state(item)` names how a tile looks.
   * Each of `actions` is a button and a key: { icon, label, key, run(item, event), advances }.
   */
  constructor(label, { caption, pick, state, actions = [SEARCH_FROM] }) {
    Object.assign(this, { caption, actions, state: state ?? (() => null), pick: pick ?? ((item) => this.enlarge(item)) });
    this.element = h("ul.grid", { "aria-label": label, onkeydown: (event) => this.#onKey(event) });
    this.element.addEventListener("focusin", (event) => {
      this.element.querySelector("[tabindex='0']").tabIndex = -1;
      event.target.closest(".tile").tabIndex = 0;
    });
  }

  show(items) {
    this.items = [];
    this.#anchor = null;
    this.element.replaceChildren();
    this.add(items);
  }

  add(items) {
    this.element.append(...items.map((item, at) => this.#tile(item, this.items.length + at)));
    this.items = this.items.concat(items);
    this.paint();
  }

  paint() {
    this.items.forEach((item, at) => {
      const tile = this.element.children[at];
      const state = this.state(item);
      if (state) tile.dataset.state = state;
      else delete tile.dataset.state;
      tile.ariaLabel = state ? `${item.key}, ${state}` : item.key;
    });
    this.element.dispatchEvent(new Event("painted"));
  }

  /** The item alone; or with Shift held, all from the last one acted on. */
  span(item, event) {
    const at = this.items.indexOf(item);
    const from = event.shiftKey ? (this.#anchor ?? 0) : at;
    this.#anchor = at;
    return this.items.slice(Math.min(from, at), Math.max(from, at) + 1);
  }

  focus(at = 0, options = undefined) {
    this.element.children[Math.max(0, Math.min(at, this.items.length - 1))]?.focus(options);
  }

  /** Lets an arrow key enter the grid from anywhere on its page. */
  get entryKeys() {
    return { arrowright: () => this.focus(), arrowleft: () => this.focus() };
  }

  enlarge(item) {
    openViewer(this, this.items.indexOf(item));
  }

  #tile(item, at) {
    const tools = [...this.actions, { icon: "enlarge", label: "Large view", run: () => this.enlarge(item) }].map((action) => {
      const tool = iconButton(action.icon, action.label, (event) => {
        event.stopPropagation();
        action.run(item, event);
      });
      tool.tabIndex = -1;
      return tool;
    });
    return h(
      "li.tile",
      { tabindex: at ? -1 : 0, title: item.key, "data-key": item.key, onclick: (event) => this.pick(item, event) },
      picture(item),
      this.caption && h(".caption", null, this.caption(item)),
      h(".tools", null, tools),
    );
  }

  #onKey(event) {
    const at = [...this.element.children].indexOf(event.target.closest(".tile"));
    const key = shortcut(event);
    const columns = getComputedStyle(this.element).gridTemplateColumns.split(" ").length;
    const move = { arrowleft: -1, arrowright: 1, arrowup: -columns, arrowdown: columns, home: -Infinity, end: Infinity }[key];
    const action = this.actions.find((one) => one.key === key);
    if (move) this.focus(at + move);
    else if (key === " ") this.enlarge(this.items[at]);
    else if (key === "enter") this.pick(this.items[at], event);
    else if (action) {
      if (action.advances) this.focus(at + 1);
      action.run(this.items[at], event);
    } else return;
    event.preventDefault();
  }
}
