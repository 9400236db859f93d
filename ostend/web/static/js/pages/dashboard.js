// The dashboard. The server draws its panels, from the same template as `ostend report`.
import { post, request } from "../api.js";
import { decide, undo } from "../deciding.js";
import { askConsent, askText } from "../dialogs.js";
import { button, fill, h, icon } from "../dom.js";
import { onKeys } from "../keys.js";
import { beat, pulse } from "../pulse.js";
import { may } from "../session.js";
import { complain, toast } from "../toasts.js";

const REFRESH_MS = 3000;
const REST = 10; // times as long as a refresh took, so an open dashboard takes little of the server
const ACTIONS = {
  release: () => post("models/release"),
  async rollback(version) {
    const note = "Search uses it at once, and keeps to it until you release it, whatever is learned meanwhile.";
    if (await askConsent(`Roll back to version ${version}?`, note, "Roll back")) await post(`models/${version}/rollback`);
  },
  async tag(version) {
    const note = "A tagged version is kept with today's decisions, and exports the same later.";
    const tag = await askText(`Tag version ${version}`, { label: "Tag", note, required: true });
    if (tag) await post(`models/${version}/tags`, { tag });
  },
  async withdraw(user) {
    const note = "Their marks and decisions so far are set aside, and the next model is learned without them. You can undo it.";
    if (await askConsent(`Withdraw ${user}?`, note, "Withdraw")) await decide("withdrawals", { user }, `Withdrew ${user}`);
  },
};

export default async function dashboard(page, _parameters, signal) {
  const panels = h("div", { onclick: act }, h("p.empty", null, "Loading…"));
  let [shown, latest] = [null, 0];

  async function act(event) {
    const { action, value } = event.target.dataset;
    if (!action) return;
    await ACTIONS[action](value);
    await Promise.all([beat(), load()]);
  }

  async function learn() {
    await post("learn");
    toast("Learning has been asked for. Search goes on meanwhile.");
    await beat();
  }

  async function load() {
    const turn = ++latest;
    const html = await (await request("panels", { signal })).text();
    if (turn === latest && html !== shown) replace((shown = html));
  }

  async function keepFresh() {
    if (signal.aborted) return;
    const started = performance.now();
    if (!shown || (pulse.reachable && !document.hidden)) await load().catch(complain);
    setTimeout(keepFresh, Math.max(REFRESH_MS, REST * (performance.now() - started)));
  }

  function replace(html) {
    const lists = () => [...panels.querySelectorAll(".rows")];
    const scrolled = lists().map((list) => list.scrollTop);
    panels.innerHTML = html; // the template escapes users' words
    lists().forEach((list, at) => (list.scrollTop = scrolled[at] ?? 0));
  }

  const download = (href, label) => h("a.button", { href, download: true }, icon("downTo"), label);
  const buttons = [download("api/export", "Labels"), may("curator") && download("api/log", "Log")];
  fill(page, h(".page-head", null, h("h1.grow", null, "Dashboard"), buttons, may("marker") && button("Learn now", learn, { kind: ".primary", icon: "spark" })), panels);
  addEventListener("decided", load, { signal });
  onKeys(signal, { z: () => undo() });
  await keepFresh();
}
