// Mouse, fingers and keys, as pan(right, down), zoom(factor, left, top) and tap(left, top).

const KEYS = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] };
const TREMBLE = 6; // pixels that a tap may wander

export function listen(element, { pan, zoom, tap }) {
  const pointers = new Map();
  let travel = 0;

  const grip = () => {
    const [a, b = a] = pointers.values();
    return { x: (a[0] + b[0]) / 2, y: (a[1] + b[1]) / 2, spread: Math.hypot(a[0] - b[0], a[1] - b[1]) };
  };
  element.onpointerdown = (event) => {
    if (event.button) return;
    element.setPointerCapture(event.pointerId);
    travel = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
  };
  element.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const before = grip();
    pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    const after = grip();
    travel += Math.hypot(after.x - before.x, after.y - before.y);
    if (travel <= TREMBLE) return;
    pan(after.x - before.x, after.y - before.y);
    if (before.spread && after.spread) zoom(after.spread / before.spread, after.x, after.y);
  };
  element.onpointerup = (event) => {
    if (pointers.delete(event.pointerId) && travel <= TREMBLE) tap(event.offsetX, event.offsetY);
  };
  element.onpointercancel = (event) => pointers.delete(event.pointerId);
  element.ondblclick = (event) => zoom(2, event.offsetX, event.offsetY);
  element.onwheel = (event) => {
    event.preventDefault();
    // A pinch on a trackpad comes as a small scroll with Ctrl held.
    const pixels = event.deltaY * (event.deltaMode ? 30 : event.ctrlKey ? 5 : 1);
    zoom(2 ** Math.min(Math.max(-pixels / 250, -1), 1), event.offsetX, event.offsetY);
  };
  element.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (KEYS[event.key]) pan(...KEYS[event.key]);
    else if ("+=-".includes(event.key)) zoom(event.key === "-" ? 0.5 : 2);
    else return;
    event.preventDefault();
  };
}
