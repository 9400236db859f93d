// Marks on their way to the log. Each is in the browser's storage before it shows, and until the server has it.
// A request carries all of a search's unsaved steps in order, and each step counts once, so requests may
// overlap, repeat or come from another tab.
import { newToken, post } from "./api.js";
import { session } from "./session.js";
import { toast } from "./toasts.js";

const STEPS_A_REQUEST = 50;
const RETRY_MS = 2000;
const experiences = new Map(); // the id of each search that the server knows
let stamp = 0;
let sending = false;
let stalled = false;

const prefix = () => `ostend:${session.collection.uid}:outbox:`;

export const saveState = () => (!waiting().length ? "saved" : stalled ? "stalled" : "saving");

/** `start` says who searched for what, and `step` holds the marks. */
export function save(search, start, step) {
  const token = newToken();
  stamp = Math.max(stamp + 1, Date.now());
  localStorage.setItem(`${prefix()}${stamp}:${token}`, JSON.stringify({ search, start, step: { ...step, token } }));
  flush();
}

export function startOutbox() {
  const lastCall = () => batches(STEPS_A_REQUEST).forEach((batch) => send(batch, true).catch(() => {}));
  addEventListener("pagehide", lastCall);
  document.addEventListener("visibilitychange", () => document.hidden && lastCall());
  addEventListener("beforeunload", (event) => saveState() === "stalled" && event.preventDefault());
  addEventListener("signedout", () => (stalled = false)); // the server is back, and the way on is to sign in
  flush();
}

/** Oldest first. Another account's steps wait until it signs in here again. */
function waiting() {
  const account = session.identity.name;
  return Object.keys(localStorage)
    .filter((name) => name.startsWith(prefix()))
    .sort()
    .map((name) => ({ name, ...JSON.parse(localStorage.getItem(name)) }))
    .filter((entry) => entry.step && (account === null || entry.start.user === account));
}

function batches(size) {
  return [...Map.groupBy(waiting(), (entry) => entry.search).values()].map((batch) => batch.slice(0, size));
}

async function send(batch, keepalive = false) {
  const [{ search, start }] = batch;
  const steps = batch.map((entry) => entry.step);
  const saved = experiences.has(search)
    ? await post(`experiences/${experiences.get(search)}/marks`, { user: start.user, steps }, { keepalive })
    : await post("experiences", { ...start, steps }, { token: search, keepalive });
  experiences.set(search, saved.id);
  batch.forEach((entry) => localStorage.removeItem(entry.name));
}

async function flush() {
  dispatchEvent(new Event("outbox"));
  if (sending) return;
  sending = true;
  let size = STEPS_A_REQUEST;
  for (let batch; (batch = batches(size)[0]); dispatchEvent(new Event("outbox"))) {
    try {
      await send(batch);
      stalled = false;
    } catch (error) {
      if (![400, 404, 422].includes(error.status)) {
        stalled = error.status !== 401;
        dispatchEvent(new Event("outbox"));
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      } else if (batch.length > 1) {
        size = 1; // to find the step that is refused, and save the others
      } else {
        localStorage.removeItem(batch[0].name);
        toast(`A mark was refused. ${error.message}`, { kind: ".error" });
      }
    }
  }
  sending = false;
}
