// Who is using the page, and the collection that they are in.
import { get, pinCollection, post, request } from "./api.js";
import { askText } from "./dialogs.js";
import { h } from "./dom.js";

const ROLES = ["viewer", "marker", "curator"];
const NAME = "ostend:name";

export const session = { accounts: false, identity: null, collection: null };

export async function loadSession() {
  Object.assign(session, await get("session"));
  if (session.collection) pinCollection(session.collection.uid);
}

export const may = (role) => ROLES.indexOf(session.identity.role) >= ROLES.indexOf(role);
export const knownName = () => session.identity.name ?? localStorage.getItem(NAME);

/** The name that goes into the log, or null if the person will not give one. */
export const ensureName = async () => knownName() ?? askName();

export async function askName() {
  const note = "Your marks carry it, so that Ostend can learn whose marks to trust.";
  const name = await askText("What is your name?", { label: "Name", note, value: knownName(), required: true });
  if (name) {
    localStorage.setItem(NAME, name);
    dispatchEvent(new Event("named"));
  }
  return name;
}

export async function signOut() {
  await request("api/session", { method: "DELETE" });
  location.reload();
}

export function signInForm() {
  const name = h("input", { autocomplete: "username", autocapitalize: "none" });
  const password = h("input", { type: "password", autocomplete: "current-password", required: true });
  const problem = h("p.error", { role: "alert" });

  async function submit(event) {
    event.preventDefault();
    try {
      await post("session", { name: name.value || null, password: name.value ? password.value : password.value.trim() });
      location.reload();
    } catch (error) {
      problem.textContent = error.message;
    }
  }

  const advice = "Open the link that the server printed when it started, or paste its token here.";
  return h(
    "form.card.form.sign-in",
    { onsubmit: submit },
    h("img", { src: "static/icon.svg", alt: "" }),
    h("h1", null, "Sign in to Ostend"),
    session.accounts ? h("label", null, "Name", name) : h("p.muted", null, advice),
    h("label", null, session.accounts ? "Password" : "Token", password),
    problem,
    h("button.primary", null, "Sign in"),
  );
}
