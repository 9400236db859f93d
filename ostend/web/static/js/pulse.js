// Asks the server every few seconds how the collection is doing, so pages notice new images and models.
import { get } from "./api.js";

const EVERY_MS = 2500;

export const pulse = { images: 0, version: null, candidate: null, generation: -1, busy: null, reachable: true };

export async function beat() {
  const before = JSON.stringify(pulse);
  Object.assign(pulse, await get("status").then((status) => ({ ...status, reachable: true }), () => ({ reachable: false })));
  if (JSON.stringify(pulse) !== before) dispatchEvent(new Event("pulse"));
}

export async function startPulse() {
  if (!document.hidden || pulse.generation < 0) await beat();
  setTimeout(startPulse, EVERY_MS);
}
