// The brush, the eraser and the polygon, under a mouse, a finger, a pen or the keys.

import { listen } from "./shared/gestures.js";
import { $ } from "./shared/text.js";

const NEAR = 14; // pixels within which a tap is on a polygon's corner
const MOST_POINTS = 5000;
const STEPS = { ArrowLeft: [10, 0], ArrowRight: [-10, 0], ArrowUp: [0, 10], ArrowDown: [0, -10] };

export class Tools {
  tool = "brush";
  corners = []; // of the polygon being drawn
  #at = null; // the pointer, on the screen
  #keyboard = false; // whether the pointer is the cross in the middle
  #held = null; // the stroke that the keys are drawing
  #spaced = false;

  /** `label()` is the class to paint with, if any. `onStroke` gets `{ label, points, radius }`. */
  constructor(stage, { label, onStroke, onDraft }) {
    Object.assign(this, { stage, label, onStroke, onDraft });
    const canvas = $("#pointer");
    listen(canvas, {
      pan: (right, down) => this.#pan(right, down),
      zoom: (...how) => stage.zoom(...how),
      tap: (left, top) => this.tool === "polygon" && !this.#spaced && this.#corner(left, top),
      stroke: (left, top) => this.#begin(left, top),
    });
    canvas.addEventListener("pointerdown", () => this.lift());
    canvas.addEventListener("pointermove", (event) => this.#point(event.pointerType !== "touch" && [event.offsetX, event.offsetY]));
    canvas.addEventListener("pointerleave", () => this.#point(null));
    addEventListener("keyup", ({ key }) => key === " " && (this.#spaced = false));
    addEventListener("blur", () => (this.#spaced = false));
    for (const button of document.querySelectorAll("button[data-tool]")) button.onclick = () => this.choose(button.dataset.tool);
    $("#size").oninput = () => stage.pointerLayer.redraw();
    $("#finish").onclick = () => this.finish();
    $("#abandon").onclick = () => this.draft([]);
    this.choose("brush");
  }

  /** In pixels of the screen, so that zooming in paints finer. */
  get radius() {
    return 2 ** $("#size").value;
  }

  choose(tool) {
    this.lift();
    this.tool = $("#stage").dataset.tool = tool;
    for (const button of document.querySelectorAll("button[data-tool]")) button.ariaPressed = button.dataset.tool === tool;
    this.stage.pointerLayer.redraw();
  }

  draft(corners) {
    this.corners = corners;
    $("#draft").hidden = !corners.length;
    $("#finish").disabled = corners.length < 3;
    this.stage.pointerLayer.redraw();
    this.onDraft();
  }

  finish() {
    const label = this.corners.length > 2 && this.label();
    if (!label) return;
    this.onStroke({ label, points: this.corners });
    this.draft([]);
  }

  /** Ends the stroke that the keys are drawing. */
  lift(how = "end") {
    this.#held?.[how]();
    this.#held = null;
  }

  /** Acts on a key, and says whether it was one of these tools'. */
  press(event) {
    const key = event.key.length > 1 ? event.key : event.key.toLowerCase();
    const tool = { b: "brush", p: "polygon", e: "erase", m: "move" }[key];
    const middle = [this.stage.view.width / 2, this.stage.view.height / 2];
    if (key in STEPS || key === "d") this.#point(middle, true);
    if (tool) this.choose(tool);
    else if (key === "[" || key === "]") ($("#size").stepUp(key === "]" ? 2 : -2), $("#size").oninput());
    else if (key === " ") this.#spaced = true;
    else if (key in STEPS && event.shiftKey) this.#pan(...STEPS[key]);
    else if (key === "d" && event.repeat) return true;
    else if (key === "d" && this.tool === "polygon") this.#corner(...middle);
    else if (key === "d" && this.#held) this.lift();
    else if (key === "d") this.#held = this.#begin(...middle);
    else if (key === "Enter" && this.corners.length) this.finish();
    else if (key === "Backspace") this.draft(this.corners.slice(0, -1));
    else if (key === "Escape") (this.lift("cancel"), this.draft([]));
    else return false;
    return true;
  }

  draw(context) {
    const [path, { view }] = [new Path2D(), this.stage];
    const corners = this.corners.map((corner) => view.screen(...corner));
    const at = this.#keyboard ? [view.width / 2, view.height / 2] : this.#at;
    for (const point of at && this.tool === "polygon" ? [...corners, at] : corners) path.lineTo(...point);
    for (const [x, y] of corners) path.rect(x - 3, y - 3, 6, 6);
    if (corners.length > 2) circle(path, corners[0], NEAR - 3);
    if (at && (this.tool === "brush" || this.tool === "erase")) circle(path, at, this.radius);
    if (this.#keyboard) path.addPath(new Path2D(`M${at[0] - 9} ${at[1]}h18m-9 -9v18`));
    Object.assign(context, { strokeStyle: "#000", lineWidth: 3.5 }).stroke(path);
    Object.assign(context, { strokeStyle: "#fff", lineWidth: 1.5 }).stroke(path);
  }

  #point(at, keyboard = false) {
    if (this.#held) return;
    [this.#at, this.#keyboard] = [at, keyboard];
    this.stage.pointerLayer.redraw();
  }

  #pan(right, down) {
    this.stage.pan(right, down);
    this.#held?.move(this.stage.view.width / 2, this.stage.view.height / 2);
  }

  #place(left, top) {
    return this.stage.view.pointAt(left, top).map((value) => Math.round(value * 10) / 10);
  }

  #begin(left, top) {
    const { stage, tool } = this;
    if (!stage.size || this.#spaced || tool === "move" || tool === "polygon") return null;
    const label = tool === "erase" ? null : this.label();
    if (label === undefined) return null;
    const stroke = { label, points: [this.#place(left, top)], radius: this.radius / stage.view.scale };
    const show = (drawing) => stage.setStrokes(stage.strokes, drawing);
    const { size } = stage;
    show(stroke);
    return {
      move: (...at) => {
        if (stroke.points.length === MOST_POINTS) stroke.points = stroke.points.filter((_, k) => k % 2 === 0);
        stroke.points.push(this.#place(...at));
        if (stage.size === size) show(stroke);
      },
      end: () => (show(null), stage.size === size && this.onStroke(stroke)),
      cancel: () => show(null),
    };
  }

  #corner(left, top) {
    if (!this.stage.size || !this.label()) return;
    const isAt = (corner, reach) => {
      const [x, y] = this.stage.view.screen(...corner);
      return Math.hypot(x - left, y - top) < reach;
    };
    // The second click of a double one lands on the last corner.
    if (this.corners.length > 2 && (isAt(this.corners[0], NEAR) || isAt(this.corners.at(-1), 4))) this.finish();
    else this.draft([...this.corners, this.#place(left, top)]);
  }
}

function circle(path, [x, y], radius) {
  path.moveTo(x + radius, y);
  path.arc(x, y, radius, 0, 2 * Math.PI);
}
