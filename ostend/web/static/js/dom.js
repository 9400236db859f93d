// Building elements. Children are appended as nodes or text, so users' words never become markup.
import { ICONS } from "./icons.js";

/** h("a.button", { href, onclick }, "text", node). Children that are null or false are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(2).filter((child) => child != null && child !== false));
  return element;
}

export function icon(name) {
  const create = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = create("svg");
  svg.classList.add("icon");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(create("path")).setAttribute("d", ICONS[name]);
  return svg;
}

/** `kind` is a list of classes such as ".primary"; `key` is its shortcut, shown and not bound. */
export function button(label, onclick, { kind = "", icon: name, key, title } = {}) {
  const hint = key && h("kbd", { "aria-hidden": "true" }, key);
  return h(`button${kind}`, { type: "button", onclick, title }, name && icon(name), label, hint);
}

export function iconButton(name, label, onclick) {
  return h("button.quiet", { type: "button", title: label, "aria-label": label, onclick }, icon(name));
}

export function empty(title, ...advice) {
  return h(".empty", null, h("h2", null, title), h("p", null, ...advice));
}

/** `entries` maps labels to links. */
export function tabs(entries, current) {
  const tab = ([label, href]) => h("a", { href, "aria-current": label === current && "page" }, label);
  return h("nav.tabs", null, Object.entries(entries).map(tab));
}

export function table(head, rows) {
  return h("table", null, h("tr", null, head.map((cell) => h("th", null, cell))), rows);
}
