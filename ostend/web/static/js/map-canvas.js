// Draws the map: dots in their concepts' colours, names, and pictures once few enough are in view.
import { h } from "./dom.js";
import { colourOf, pictureUrl } from "./pictures.js";
import { conceptName } from "./words.js";

const PICTURES_UP_TO = 700; // images in view
const ROUND_UP_TO = 5000; // beyond it, dots are written straight into the pixels, which is far quicker
const PICTURE_PX = 46;
const KEPT_PICTURES = 2000;
const MOST_NAMES = 60;

export class MapCanvas {
  element = h("canvas", { tabindex: 0, role: "application", "aria-label": "Map of the collection" });
  selected = new Set(); // places in the data's lists
  lasso = null; // corners in pixels, while one is drawn
  #view = null; // pixels = map units * scale + (left, top)
  #pictures = new Map();
  #rgb; // each image's colour as a pixel
  #frame = 0;

  show(data) {
    this.data = data;
    this.groups = [...Map.groupBy(data.concepts.keys(), (at) => data.concepts[at])].map(([concept, places]) => {
      const middle = (values) => Float64Array.from(places, (at) => values[at]).sort()[places.length >> 1];
      return { concept, places, x: middle(data.x), y: middle(data.y) };
    });
    this.groups.sort((a, b) => b.places.length - a.places.length);
    this.#rgb = new Uint32Array(data.concepts.length);
    const swatch = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    for (const { concept, places } of this.groups) {
      swatch.fillStyle = colourOf(concept);
      swatch.fillRect(0, 0, 1, 1);
      const [red, green, blue] = swatch.getImageData(0, 0, 1, 1).data;
      for (const at of places) this.#rgb[at] = red | (green << 8) | (blue << 16);
    }
    if (this.#view) this.redraw();
    else this.fit();
  }

  fit() {
    const { clientWidth: width, clientHeight: height } = this.element;
    const { x, y, side } = this.data;
    const reach = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value - side / 2)), side / 20);
    const scale = Math.min((width - 120) / reach(x), (height - 140) / reach(y)) / 2;
    this.#view = { scale, fitted: scale, left: (width - scale * side) / 2, top: (height - scale * side) / 2 + 8 };
    this.redraw();
  }

  pan(dx, dy) {
    this.#view.left += dx;
    this.#view.top += dy;
    this.redraw();
  }

  zoom(factor, x = this.element.clientWidth / 2, y = this.element.clientHeight / 2) {
    const view = this.#view;
    const by = Math.min(Math.max(view.scale * factor, view.fitted / 2), view.fitted * 400) / view.scale;
    Object.assign(view, { scale: view.scale * by, left: x - (x - view.left) * by, top: y - (y - view.top) * by });
    this.redraw();
  }

  /** The places of the images whose pixel passes `test`. */
  where(test) {
    const found = [];
    for (let at = 0; at < this.data.x.length; at++) if (test(this.#x(at), this.#y(at))) found.push(at);
    return found;
  }

  inView() {
    const { clientWidth: width, clientHeight: height } = this.element;
    return this.where((x, y) => x >= 0 && y >= 0 && x <= width && y <= height);
  }

  nearest(x, y) {
    const distance = (at) => Math.hypot(this.#x(at) - x, this.#y(at) - y);
    const near = this.where((px, py) => Math.abs(px - x) < PICTURE_PX / 3 && Math.abs(py - y) < PICTURE_PX / 3);
    return near.sort((a, b) => distance(a) - distance(b))[0];
  }

  redraw = () => {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (this.#view) this.#draw();
    });
  };

  #x = (at) => this.data.x[at] * this.#view.scale + this.#view.left;
  #y = (at) => this.data.y[at] * this.#view.scale + this.#view.top;

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (!width || !height) return;
    Object.assign(this.element, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = this.element.getContext("2d");
    const { color, backgroundColor, fontFamily } = getComputedStyle(this.element);
    const visible = this.inView();
    pen.scale(devicePixelRatio, devicePixelRatio);
    if (visible.length <= ROUND_UP_TO) this.#drawDots(pen, visible);
    else this.#writeDots(pen, visible);
    if (visible.length <= PICTURES_UP_TO) this.#drawPictures(pen, visible);
    Object.assign(pen, { globalAlpha: 1, fillStyle: color, strokeStyle: backgroundColor, font: `600 12px ${fontFamily}` });
    this.#drawNames(pen, width, height);
    if (this.lasso) {
      Object.assign(pen, { strokeStyle: color, fillStyle: "#8f9bff33", lineWidth: 1.5 });
      pen.beginPath();
      this.lasso.forEach(([x, y]) => pen.lineTo(x, y));
      pen.fill();
      pen.stroke();
    }
  }

  #alpha = (at) => (!this.selected.size || this.selected.has(at) ? 0.9 : 0.18);

  /** About the distance between neighbouring images, in pixels. */
  #spacing = () => (this.#view.scale * this.data.side) / Math.sqrt(this.data.x.length);

  #drawDots(pen, visible) {
    const radius = Math.min(Math.max(0.17 * this.#spacing(), 1), 5);
    for (const [concept, places] of Map.groupBy(visible, (at) => this.data.concepts[at])) {
      pen.fillStyle = colourOf(concept);
      for (const at of places) {
        pen.globalAlpha = this.#alpha(at);
        pen.beginPath();
        pen.arc(this.#x(at), this.#y(at), radius, 0, 2 * Math.PI);
        pen.fill();
      }
    }
  }

  #writeDots(pen, visible) {
    const image = pen.createImageData(this.element.width, this.element.height);
    const { width, height } = image;
    const pixels = new Uint32Array(image.data.buffer);
    const ratio = devicePixelRatio;
    const size = Math.ceil(Math.min(0.25 * this.#spacing(), 6) * ratio);
    for (const at of visible) {
      const colour = this.#rgb[at] | ((255 * this.#alpha(at)) << 24);
      const left = Math.max(0, Math.min(Math.round(this.#x(at) * ratio - size / 2), width - size));
      const top = Math.max(0, Math.min(Math.round(this.#y(at) * ratio - size / 2), height - size));
      for (let y = top; y < top + size; y++) for (let x = left; x < left + size; x++) pixels[y * width + x] = colour;
    }
    pen.putImageData(image, 0, 0);
  }

  /** Those that have room, in a fixed order, so that they stay put while the map is dragged. */
  #drawPictures(pen, visible) {
    const size = Math.min(Math.max(PICTURE_PX, 0.28 * this.#spacing()), 200);
    const placed = [];
    for (const at of visible) {
      const [x, y] = [this.#x(at), this.#y(at)];
      if (placed.some(([px, py]) => Math.abs(px - x) < size + 5 && Math.abs(py - y) < size + 5)) continue;
      placed.push([x, y]);
      const picture = this.#picture(this.data.images[at]);
      if (!picture.naturalWidth) continue;
      const shrink = size / Math.max(picture.naturalWidth, picture.naturalHeight);
      const [w, h] = [picture.naturalWidth * shrink, picture.naturalHeight * shrink];
      Object.assign(pen, { globalAlpha: this.#alpha(at) > 0.5 ? 1 : 0.25, strokeStyle: colourOf(this.data.concepts[at]), lineWidth: 4 });
      pen.strokeRect(x - w / 2, y - h / 2, w, h);
      pen.drawImage(picture, x - w / 2, y - h / 2, w, h);
    }
  }

  #picture(image) {
    if (!this.#pictures.has(image)) {
      if (this.#pictures.size >= KEPT_PICTURES) this.#pictures.delete(this.#pictures.keys().next().value);
      this.#pictures.set(image, h("img", { onload: this.redraw, src: pictureUrl(image) }));
    }
    return this.#pictures.get(image);
  }

  /** Named concepts first, then the largest. Unnamed ones only once few are in view. */
  #drawNames(pen, width, height) {
    const { scale, left, top } = this.#view;
    const { names } = this.data;
    const spots = this.groups
      .map(({ concept, x, y }) => ({ concept, x: x * scale + left, y: y * scale + top }))
      .filter(({ concept, x, y }) => concept >= 0 && x > 0 && y > 0 && x < width && y < height);
    const ordered = [...spots.filter(({ concept }) => names[concept]), ...spots.filter(({ concept }) => !names[concept] && spots.length <= MOST_NAMES)];
    const placed = [];
    Object.assign(pen, { textAlign: "center", textBaseline: "middle", lineWidth: 4, lineJoin: "round" });
    for (const { concept, x, y } of ordered) {
      const text = conceptName(concept, names[concept]).slice(0, 30);
      const half = pen.measureText(text).width / 2 + 6;
      if (placed.length >= MOST_NAMES || placed.some((other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < 20)) continue;
      placed.push({ x, y, half });
      pen.strokeText(text, x, y);
      pen.fillText(text, x, y);
    }
  }
}
