// The bar above every page: where to go, how the collection is doing, and who is here.
import { askConsent } from "./dialogs.js";
import { fill, h, icon, iconButton } from "./dom.js";
import { showShortcuts } from "./keys.js";
import { pulse } from "./pulse.js";
import { here, link, render } from "./router.js";
import { askName, knownName, session, signOut } from "./session.js";
import { count } from "./words.js";

const SECTIONS = { Search: ["", "search"], Concepts: ["concepts", "concept"], Map: ["map"], Review: ["review"], Dashboard: ["dashboard"] };
const THEME = "ostend:theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  if (localStorage.getItem(THEME)) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, system === "dark" ? "light" : "dark");
  applyTheme();
  dispatchEvent(new Event("themed"));
}

async function manageName() {
  const { name, role } = session.identity;
  if (name === null) return (await askName()) && render();
  if (await askConsent(name, `You are signed in as a ${role}.`, "Sign out")) await signOut();
}

export function showTopBar() {
  const links = Object.entries(SECTIONS).map(([label, [page]]) => h("a", { href: link(page) }, label));
  const [status, name] = [h("span.pulse.clip"), h("span.clip")];

  function update() {
    links.forEach((one) => (one.ariaCurrent = SECTIONS[one.text].includes(here().page) ? "page" : null));
    const model = pulse.version ? `model ${pulse.version}` : "no model yet";
    fill(status, pulse.reachable ? `${count(pulse.images, "image")} · ${pulse.busy ?? model}` : "The server does not answer");
    status.classList.toggle("busy", pulse.reachable && pulse.busy !== null);
    fill(name, knownName() ?? "Your name");
    document.title = `${links.find((one) => one.ariaCurrent).text} · ${session.collection.name}`;
  }

  const brand = [h("img", { src: "static/icon.svg", alt: "" }), h("b", null, "Ostend"), h("span.muted.clip", null, session.collection.name)];
  fill(
    document.querySelector(".top"),
    h("a.brand", { href: link("") }, brand),
    h("nav", { "aria-label": "Pages" }, links),
    h("span.grow"),
    status,
    iconButton("theme", "Light or dark", switchTheme),
    iconButton("help", "Keyboard shortcuts", showShortcuts),
    h("button.quiet.who", { onclick: manageName, title: "You" }, icon("person"), name),
  ).hidden = false;
  ["navigated", "pulse", "named"].forEach((event) => addEventListener(event, update));
}
