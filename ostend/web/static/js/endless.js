// Lists that load their next part as the end scrolls near.
import { h } from "./dom.js";

/**
 * `load(offset, limit)` fetches items, and `show(items, first)` displays them.
 * Put `element` after the list. `reload` starts over, and fetches as many as were shown.
 */
export function endless(load, show, signal, size = 120) {
  const element = h("div");
  const observer = new IntersectionObserver(([end]) => end.isIntersecting && fetchFrom(loaded, size), { rootMargin: "600px" });
  let loaded = 0;
  let latest = 0;

  async function fetchFrom(offset, limit) {
    const turn = ++latest;
    observer.disconnect();
    const items = await load(offset, limit);
    if (turn !== latest || signal.aborted) return;
    show(items, offset === 0);
    loaded = offset + items.length;
    if (items.length === limit) observer.observe(element);
  }

  signal.addEventListener("abort", () => observer.disconnect());
  return { element, reload: () => fetchFrom(0, Math.min(Math.max(loaded, size), 1000)) };
}

export const endlessGrid = (grid, load, signal) => endless(load, (items, first) => (first ? grid.show(items) : grid.add(items)), signal);
