// The large view of a grid's images, with the grid's own actions.
import { get } from "./api.js";
import { button, fill, h, iconButton } from "./dom.js";
import { shortcut } from "./keys.js";
import { conceptChip, picture, pictureUrl } from "./pictures.js";
import { link } from "./router.js";
import { fileName, moment, number, percent } from "./words.js";

export function openViewer(grid, at) {
  const frame = h("span");
  const stage = h(".stage", null, frame, iconButton("left", "Previous", () => move(-1)), iconButton("right", "Next", () => move(1)));
  const [title, place, facts] = [h("h2"), h("span.muted.grow"), h("dl.facts")];
  const buttons = grid.actions.map((action) =>
    button(action.label, (event) => act(action, event), { icon: action.icon, key: action.key.toUpperCase() }),
  );
  const head = h(".row", null, place, iconButton("cross", "Close", () => dialog.close()));
  const side = h("aside", null, head, title, h(".row", null, buttons), facts);
  const dialog = h("dialog.viewer", { "aria-label": "Large view", tabindex: -1, onkeydown: onKey, onclose: leave }, stage, side);
  const closing = new AbortController();

  function paint() {
    if (!grid.items[at]) return dialog.close();
    stage.dataset.state = grid.state(grid.items[at]) ?? "";
  }

  async function move(by) {
    at = Math.max(0, Math.min(at + by, grid.items.length - 1));
    const item = grid.items[at];
    const large = picture(item, pictureUrl(item.image, "large"));
    const quick = picture(item);
    large.firstChild.addEventListener("load", () => quick.remove());
    fill(frame, quick, large);
    fill(title, fileName(item.key));
    fill(place, `${number(at + 1)} of ${number(grid.items.length)}`);
    fill(facts);
    paint();
    const details = await get("image", { key: item.key }, closing.signal);
    if (grid.items[at] === item) fill(facts, factsOf(item, details));
  }

  function act(action, event) {
    action.run(grid.items[at], event);
    if (action.advances) move(1);
  }

  function onKey(event) {
    const key = shortcut(event);
    const action = grid.actions.find((one) => one.key === key);
    if (key === "arrowleft" || key === "arrowright") move(key === "arrowleft" ? -1 : 1);
    else if (key === " " && event.target === dialog) dialog.close();
    else if (action) act(action, event);
    else return;
    event.preventDefault();
  }

  function leave() {
    closing.abort();
    dialog.remove();
    grid.focus(at);
  }

  grid.element.addEventListener("painted", paint, { signal: closing.signal });
  document.body.appendChild(dialog).showModal();
  dialog.focus();
  move(0);
}

function factsOf(item, { label, file, metadata }) {
  const known = [
    ["Key", item.key],
    ["Score", item.score?.toFixed(3)],
    ["Concept", label.concept && h("a", { href: link("concept", { id: label.concept }) }, conceptChip(label.concept, label.name))],
    ["Probability", label.probability == null ? null : percent(label.probability)],
    ["Origin", label.who ? `${label.origin}, by ${label.who}, ${moment(label.when)}` : label.origin],
    ["Outlier", label.outlier ? "yes" : null],
    ["Size", file && `${file.width} × ${file.height}, ${number(Math.ceil(file.size / 1000))} kB`],
    ["Taken", file?.taken && moment(file.taken)],
    ...Object.entries(metadata),
  ];
  return known.filter(([, value]) => value != null).map(([name, value]) => [h("dt", null, name), h("dd", null, value)]);
}
