// The map of the collection, and what a lasso has caught on it.
import { get, post } from "../api.js";
import { makeConcept, moveTo, undo } from "../deciding.js";
import { button, empty, fill, h, iconButton } from "../dom.js";
import { endlessGrid } from "../endless.js";
import { Grid, SEARCH_FROM } from "../grid.js";
import { onKeys } from "../keys.js";
import { MapCanvas } from "../map-canvas.js";
import { attachGestures } from "../map-gestures.js";
import { caption, conceptChip, picture } from "../pictures.js";
import { may } from "../session.js";
import { count, number } from "../words.js";

export default async function map(page, _parameters, signal) {
  fill(page, empty("Laying out the map…"));
  let data = await get("map", {}, signal);
  if (!data.images.length) return fill(page, empty("No images yet", "The map shows them once they have been added."));

  const canvas = new MapCanvas();
  const [peek, title] = [h(".card.peek", { hidden: true }), h("h2.grow")];
  const leaveOut = { icon: "minus", label: "Leave out", key: "-", run: ({ at }) => select([...canvas.selected].filter((other) => other !== at)) };
  const grid = new Grid("Selection", { caption, actions: [leaveOut, SEARCH_FROM] });
  const list = endlessGrid(grid, (offset, limit) => itemsAt([...canvas.selected].slice(offset, offset + limit)), signal);
  const conceptAt = (at) => (data.concepts[at] < 0 ? {} : { concept: data.concepts[at], name: data.names[data.concepts[at]] });

  async function itemsAt(places) {
    const found = await post("images/keys", { images: places.map((at) => data.images[at]) }, { signal });
    return found.map((item, n) => ({ ...item, ...conceptAt(places[n]), at: places[n] }));
  }

  function select(places) {
    canvas.selected = new Set(places);
    canvas.redraw();
    side.hidden = !places.length;
    fill(title, `${count(places.length, "image")} selected`);
    return places.length ? list.reload() : grid.show([]);
  }

  function hover(at, x, y) {
    peek.hidden = at === undefined;
    if (peek.hidden) return;
    const { concept, name } = conceptAt(at);
    if (peek.at !== at) fill(peek, picture({ image: data.images[at] }), h(".caption", null, conceptChip(concept, name) ?? "No concept")).at = at;
    const { clientWidth: width, clientHeight: height } = canvas.element;
    Object.assign(peek.style, { left: `${x > width - 200 ? x - 186 : x + 16}px`, top: `${Math.min(y + 16, height - 150)}px` });
  }

  function toggleLasso() {
    lasso.ariaPressed = canvas.element.classList.toggle("lasso");
  }

  const withKeys = (command) => async () => command((await itemsAt([...canvas.selected])).map(({ key }) => key));
  const commands = [button("New concept…", withKeys(makeConcept), { kind: ".primary" }), button("Put into…", withKeys(moveTo))];
  const head = h(".row", null, title, iconButton("cross", "Clear the selection", () => select([])));
  const side = h("aside", { hidden: true }, head, may("curator") && h(".row", null, commands), grid.element, list.element);
  const lasso = button("Lasso", toggleLasso, { icon: "lasso", key: "L" });
  const zooms = { "+": () => canvas.zoom(1.6), "-": () => canvas.zoom(1 / 1.6), 0: () => canvas.fit() };
  const tools = [iconButton("plus", "Zoom in", zooms["+"]), iconButton("minus", "Zoom out", zooms["-"]), iconButton("fit", "Show all", zooms[0])];
  const share = data.images.length < data.total ? `A sample of ${number(data.images.length)} of ${count(data.total, "image")}. ` : "";
  const advice = h("p.muted", null, `${share}Alike images lie together. Zoom in to see them, and shift-drag to select.`);

  page.className = "map-page";
  fill(page, h(".map", null, canvas.element, h(".row", null, lasso, tools), advice, peek), side);
  canvas.show(data);
  canvas.element.focus({ focusVisible: false });
  attachGestures(canvas, { lassoing: () => lasso.ariaPressed === "true", select, hover });
  onKeys(signal, { ...zooms, "=": zooms["+"], l: toggleLasso, escape: () => select([]), z: () => undo() });

  async function recolour() {
    select([]);
    canvas.show((data = await get("map", {}, signal)));
  }

  const resizing = new ResizeObserver(canvas.redraw);
  resizing.observe(canvas.element);
  signal.addEventListener("abort", () => resizing.disconnect());
  addEventListener("themed", canvas.redraw, { signal });
  addEventListener("decided", recolour, { signal });
}
