// Mouse, touch and keys on the map: drag, wheel, pinch and lasso.
const TAP_PX = 5;
const ARROWS = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] };

/** `select(places)` hears of a lasso or a tap, and `hover(place, x, y)` of the image under the mouse. */
export function attachGestures(map, { lassoing, select, hover }) {
  const canvas = map.element;
  const pointers = new Map();
  let travelled = 0;

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    map.lasso = pointers.size === 1 && (lassoing() || event.shiftKey) ? [[event.offsetX, event.offsetY]] : null;
    travelled = pointers.size === 1 ? 0 : Infinity;
    hover();
  };

  canvas.onpointermove = ({ pointerId, offsetX: x, offsetY: y }) => {
    if (!pointers.has(pointerId)) return hover(map.nearest(x, y), x, y);
    const [fromX, fromY] = pointers.get(pointerId);
    const other = [...pointers].find(([id]) => id !== pointerId)?.[1];
    pointers.set(pointerId, [x, y]);
    travelled += Math.hypot(x - fromX, y - fromY);
    if (map.lasso) {
      map.lasso.push([x, y]);
      map.redraw();
    } else if (other) {
      map.zoom(Math.hypot(x - other[0], y - other[1]) / (Math.hypot(fromX - other[0], fromY - other[1]) || 1), ...other);
    } else map.pan(x - fromX, y - fromY);
  };

  canvas.onpointerup = canvas.onpointercancel = (event) => {
    const { lasso } = map;
    pointers.delete(event.pointerId);
    map.lasso = null;
    if (event.type === "pointercancel") map.redraw();
    else if (travelled < TAP_PX) select([map.nearest(event.offsetX, event.offsetY)].filter((at) => at !== undefined));
    else if (lasso) select(map.where((x, y) => encloses(lasso, x, y)));
  };

  canvas.onpointerleave = () => hover();

  canvas.onwheel = (event) => {
    event.preventDefault();
    hover();
    map.zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), event.offsetX, event.offsetY);
  };

  canvas.onkeydown = (event) => {
    if (event.key === "Enter") select(map.inView());
    else if (event.key in ARROWS) map.pan(...ARROWS[event.key]);
  };
}

/** A ray from a point inside crosses the outline an odd number of times. */
function encloses(corners, x, y) {
  let inside = false;
  for (let at = 0, before = corners.length - 1; at < corners.length; before = at++) {
    const a = corners[at];
    const b = corners[before];
    if (a[1] > y !== b[1] > y && x < a[0] + ((b[0] - a[0]) * (y - a[1])) / (b[1] - a[1])) inside = !inside;
  }
  return inside;
}
