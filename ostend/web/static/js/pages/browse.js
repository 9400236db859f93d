// The first page: the collection's images, to start a search from any of them.
import { get } from "../api.js";
import { button, empty, fill, h, tabs } from "../dom.js";
import { endlessGrid } from "../endless.js";
import { Grid } from "../grid.js";
import { onKeys } from "../keys.js";
import { caption } from "../pictures.js";
import { pulse } from "../pulse.js";
import { queryBar, quoted } from "../query-bar.js";
import { go, link } from "../router.js";
import { may, session } from "../session.js";
import { count } from "../words.js";

const ORDERS = { mixed: "Mixed", first: "Oldest", newest: "Newest" };
const FIRST_SCREEN = 40; // up to so many images, new ones show unasked

export default async function browse(page, parameters, signal) {
  const { where, name, order = "mixed" } = parameters;
  const conditions = [where && name ? `(${where})` : where, name && `key contains ${quoted(name)}`].filter(Boolean).join(" and ");
  const grid = new Grid("Images", { caption, actions: [], pick: ({ key }) => go("search", { key, where }) });
  const [title, nothing] = [h("h1"), h("div")];
  const refresh = button("Show new images", () => list.reload(), { kind: ".small" });
  let known = pulse.images;

  async function load(offset, limit) {
    const { total, images } = await get("images", { where: conditions, order, offset, limit }, signal);
    if (offset === 0) [known, refresh.hidden] = [pulse.images, true];
    fill(title, count(total, "image"));
    fill(nothing, !total && whyEmpty(conditions));
    return images;
  }

  function onPulse() {
    if (!grid.items.length || (pulse.images !== known && known < FIRST_SCREEN)) list.reload();
    else refresh.hidden = pulse.images === known;
  }

  const list = endlessGrid(grid, load, signal);
  const teach = button("Teach", () => go("search", { teach: 1, where }), { icon: "spark", title: "Answer the questions that would teach most" });
  const advice = `Click one to find more like it${session.collection.reads_images ? ", or drop or paste a picture" : ""}.`;
  const orders = Object.fromEntries(Object.entries(ORDERS).map(([one, label]) => [label, link("", { ...parameters, order: one })]));
  const head = h(".page-head", null, title, h("span.muted.grow", null, advice), refresh, tabs(orders, ORDERS[order]));
  refresh.hidden = true;
  fill(page, queryBar(parameters, may("marker") && teach), head, nothing, grid.element, list.element);
  onKeys(signal, grid.entryKeys);
  await list.reload();
  addEventListener("pulse", onPulse, { signal });
}

function whyEmpty(conditions) {
  if (conditions && pulse.images) return empty("Nothing matches", "Try other words or another filter.");
  if (pulse.busy) return empty("The first images are on their way", "They show here as they are read.");
  return empty("No images yet", "Add some with ", h("code", null, "ostend add COLLECTION FOLDER"), ". They show here as they are read.");
}
