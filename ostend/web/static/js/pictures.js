// An image's picture, and a concept's colour and name.
import { h } from "./dom.js";
import { session } from "./session.js";
import { conceptName, fileName } from "./words.js";

const TINY = 48; // pixels a side, below which smoothing would only blur

/** The uid keeps another collection at the same address out of the browser's cache. */
export const pictureUrl = (image, size = "thumbnail") => `api/images/${image}/${size}?of=${session.collection.uid.slice(0, 8)}`;

/** A supplied vector has no picture, and shows its key instead. */
export function picture(item, src = pictureUrl(item.image)) {
  const image = h("img", {
    alt: "",
    loading: "lazy",
    decoding: "async",
    draggable: "false",
    onload: () => image.classList.toggle("tiny", image.naturalWidth <= TINY),
    onerror: () => image.replaceWith(h("span.stand-in", null, fileName(item.key ?? ""))),
    src,
  });
  return h("span.picture", null, image);
}

/** Steps of the golden angle keep near ids apart, and a concept keeps its colour as it keeps its id. */
export const colourOf = (concept) => (concept < 0 ? "#8b93a3" : `oklch(${0.62 + 0.06 * (concept % 3)} 0.15 ${(concept * 137.508) % 360})`);

export function conceptChip(concept, name) {
  if (concept == null) return null;
  return h("span.concept", null, h("i.dot", { style: { background: colourOf(concept) } }), h("span.clip", null, conceptName(concept, name)));
}

/** What stands under a picture: its concept or else its name, and a figure. */
export function caption(item, figure) {
  return [conceptChip(item.concept, item.name) ?? h("span.clip", null, fileName(item.key)), h("span", null, figure)];
}
