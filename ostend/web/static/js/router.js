// Links are "#/page?parameters". A page is a function of its element, the parameters and an abort signal.
import { withQuery } from "./api.js";
import { empty, h } from "./dom.js";

let pages, leaving;

export const link = (page, parameters) => withQuery(`#/${page}`, parameters);

export function go(page, parameters) {
  const target = link(page, parameters);
  if (location.hash !== target) return void (location.hash = target);
  history.replaceState(null, "");
  render();
}

export function here() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { page: Object.hasOwn(pages, page) ? page : "", parameters: Object.fromEntries(new URLSearchParams(query)) };
}

export function startRouter(given) {
  pages = given;
  addEventListener("hashchange", render);
  render();
}

export async function render() {
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  const { page, parameters } = here();
  const element = h(".page");
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  document.querySelector("main").replaceChildren(element);
  scrollTo(0, 0);
  dispatchEvent(new Event("navigated"));
  try {
    await pages[page](element, parameters, signal);
  } catch (error) {
    if (!signal.aborted) element.append(empty("This cannot be shown", error.message));
    if (error.status === undefined && !signal.aborted) throw error;
  }
}
