// Mouse, fingers and keys, as pan(right, down), zoom(factor, left, top), tap(left, top) and strokes.

import { clamp } from "./viewport.js";

const KEYS = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] };
const TREMBLE = 6; // pixels that a tap may wander

/**
 * `stroke(left, top, event)` is asked when one finger, a pen or the left button goes down. If it returns
 * `{ move(left, top), end(), cancel() }`, that pointer draws and does not pan. A second finger cancels the stroke
 * and pinches; the middle button always pans. With `stroke`, a double click does not zoom.
 */
export function listen(element, { pan, zoom, tap, stroke }) {
  const pointers = new Map();
  let [travel, drawing] = [0, null];

  const grip = () => {
    const [a, b = a] = pointers.values();
    return { x: (a[0] + b[0]) / 2, y: (a[1] + b[1]) / 2, spread: Math.hypot(a[0] - b[0], a[1] - b[1]) };
  };
  const stop = (how) => {
    drawing?.[how]();
    drawing = null;
  };
  element.onpointerdown = (event) => {
    if (event.button > 1) return;
    element.setPointerCapture(event.pointerId);
    stop("cancel");
    if (!pointers.size && !event.button) drawing = stroke?.(event.offsetX, event.offsetY, event);
    travel = pointers.size || drawing ? Infinity : 0;
    pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
  };
  element.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const before = grip();
    pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    if (drawing) return drawing.move(event.offsetX, event.offsetY);
    const after = grip();
    travel += Math.hypot(after.x - before.x, after.y - before.y);
    if (travel <= TREMBLE) return;
    pan(after.x - before.x, after.y - before.y);
    if (before.spread && after.spread) zoom(after.spread / before.spread, after.x, after.y);
  };
  element.onpointerup = (event) => pointers.delete(event.pointerId) && stop("end");
  element.onpointercancel = (event) => pointers.delete(event.pointerId) && stop("cancel");
  // Not when the finger lifts: the click that follows would land on whatever the tap had opened.
  element.onclick = (event) => travel <= TREMBLE && tap?.(event.offsetX, event.offsetY);
  if (!stroke) element.ondblclick = (event) => zoom(2, event.offsetX, event.offsetY);
  element.onwheel = (event) => {
    event.preventDefault();
    // A pinch on a trackpad comes as a small scroll with Ctrl held.
    const pixels = event.deltaY * (event.deltaMode ? 30 : event.ctrlKey ? 5 : 1);
    zoom(2 ** clamp(-pixels / 250, -1, 1), event.offsetX, event.offsetY);
  };
  element.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (KEYS[event.key]) pan(...KEYS[event.key]);
    else if ("+=-".includes(event.key)) zoom(event.key === "-" ? 0.5 : 2);
    else return;
    event.preventDefault();
  };
}
