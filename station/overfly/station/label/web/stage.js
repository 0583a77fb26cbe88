// The open picture: the photo, the guess over it, and the labels over that.

import { Surface } from "./shared/surface.js";
import { $ } from "./shared/text.js";
import { Viewport } from "./shared/viewport.js";

export class Stage {
  view = new Viewport({ least: 0.01, most: 16, bounds: [0, 0, 1, 1] });
  size = null; // of the picture, once one is shown
  #colours = new Map();
  #saved = document.createElement("canvas");
  #stale = true;
  #shapes = []; // as the server has them
  #strokes = []; // drawn here, and not among those yet
  #drawing = null; // under the pointer
  #guess = null;
  #fitted = true;

  constructor(drawPointer) {
    const onResize = () => (this.#fitted ? this.fit() : this.moved());
    this.guessLayer = new Surface($("#guess"), this.view, { draw: (context) => this.#drawGuess(context) });
    this.labelLayer = new Surface($("#labels"), this.view, { draw: (context) => this.#drawLabels(context) });
    this.pointerLayer = new Surface($("#pointer"), this.view, { draw: drawPointer, onResize });
  }

  clear() {
    [this.size, this.#shapes, this.#strokes, this.#drawing, this.#guess] = [null, [], [], null, null];
    $("#photo").hidden = true;
    this.moved();
  }

  /** `photo` is an image that has loaded. It may have fewer pixels than the picture's `size`. */
  show(photo, size) {
    $("#photo").replaceWith(Object.assign(photo, { id: "photo", alt: "", width: size[0], height: size[1] }));
    this.size = size;
    this.view.bounds = [0, 0, ...size];
    this.fit();
  }

  /** `shapes` are `[class, rings]`. Of the strokes drawn here, those in `saved` are among them. */
  setShapes(shapes, saved) {
    this.#shapes = shapes.map(([label, rings]) => ({ label, path: pathOf(rings, true) }));
    this.#stale = true;
    this.setStrokes(this.#strokes.filter((stroke) => !saved.includes(stroke)));
  }

  get strokes() {
    return this.#strokes;
  }

  setStrokes(strokes, drawing = this.#drawing) {
    [this.#strokes, this.#drawing] = [strokes, drawing];
    this.labelLayer.redraw();
  }

  setColours(colours) {
    this.#stale ||= colours !== this.#colours;
    this.#colours = colours;
    this.labelLayer.redraw();
  }

  setGuess(image) {
    this.#guess?.close();
    this.#guess = image;
    this.guessLayer.redraw();
  }

  fit() {
    if (!this.size) return;
    this.view.least = 0;
    this.view.fit([[0, 0], this.size], 4);
    this.view.least = this.view.scale / 2;
    this.moved();
    this.#fitted = true;
  }

  pan(right, down) {
    this.view.pan(right, down);
    this.moved();
  }

  zoom(...how) {
    this.view.zoom(...how);
    this.moved();
  }

  moved() {
    [this.#fitted, this.#stale] = [false, true];
    const [left, top] = this.view.screen(0, 0);
    $("#photo").style.transform = `translate(${left}px, ${top}px) scale(${this.view.scale})`;
    for (const layer of [this.guessLayer, this.labelLayer, this.pointerLayer]) layer.redraw();
  }

  #drawGuess(context) {
    if (!this.#guess || !this.size) return;
    const box = [...this.view.screen(0, 0), ...this.size.map((side) => side * this.view.scale)];
    context.fillStyle = context.createPattern(HATCH, "repeat");
    context.fillRect(...box); // which shows where the guess is clear
    context.drawImage(this.#guess, ...box);
  }

  /** The saved shapes may be thousands, so they are drawn again only when they or the view have changed. */
  #drawLabels(context) {
    const { width, height } = context.canvas;
    if (!this.size) return;
    if (this.#stale || this.#saved.width !== width || this.#saved.height !== height) {
      const saved = Object.assign(this.#saved, { width, height }).getContext("2d");
      saved.setTransform(context.getTransform());
      this.#drawShapes(saved, this.#shapes);
      this.#stale = false;
    }
    context.drawImage(this.#saved, 0, 0, width / context.getTransform().a, height / context.getTransform().d);
    const unsaved = [...this.#strokes, this.#drawing].filter(Boolean).map(({ label, points, radius }) => {
      return { label, radius, path: pathOf([[...points[0], ...points.flat()]], !radius) };
    });
    this.#drawShapes(context, unsaved);
  }

  #drawShapes(context, shapes) {
    const { scale } = this.view;
    context.save();
    context.transform(scale, 0, 0, scale, ...this.view.screen(0, 0));
    context.clip(new Path2D(`M0 0h${this.size[0]}v${this.size[1]}H0z`));
    context.lineCap = context.lineJoin = "round";
    for (const { label, path, radius = 0 } of shapes) {
      context.globalCompositeOperation = label === null ? "destination-out" : "source-over";
      if (label !== null) {
        // A dark rim sets a label apart from the guess of the same colour.
        Object.assign(context, { strokeStyle: "#000", lineWidth: 2 * radius + 3 / scale }).stroke(path);
      }
      context.fillStyle = context.strokeStyle = this.#colours.get(label) ?? "#888";
      if (radius) Object.assign(context, { lineWidth: 2 * radius }).stroke(path);
      else context.fill(path, "evenodd");
    }
    context.restore();
  }
}

function pathOf(rings, closed) {
  const path = new Path2D();
  for (const ring of rings) {
    path.moveTo(ring[0] + 0.01, ring[1]); // a line of no length would get no round ends
    for (let k = 2; k < ring.length; k += 2) path.lineTo(ring[k], ring[k + 1]);
    if (closed) path.closePath();
  }
  return path;
}

const HATCH = Object.assign(document.createElement("canvas"), { width: 12, height: 12 });
for (const [strokeStyle, shift] of [["#000", 0], ["#fff", 2.5]]) {
  const lines = [0, 12, 24].map((start) => `M${start + shift + 1} -1l-14 14`).join("");
  Object.assign(HATCH.getContext("2d"), { strokeStyle, lineWidth: 1.8 }).stroke(new Path2D(lines));
}
