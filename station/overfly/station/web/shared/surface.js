// A canvas that follows its size on the page, and is drawn at most once for each refresh of the screen.

export class Surface {
  #due = false;

  /** `draw` gets a cleared context in CSS pixels. `onResize` is called once `view` has the new size. */
  constructor(canvas, view, { draw, onResize }) {
    Object.assign(this, { canvas, view, draw });
    new ResizeObserver(([{ contentRect }]) => {
      if (!contentRect.width || !contentRect.height) return; // hidden
      Object.assign(view, { width: contentRect.width, height: contentRect.height });
      onResize?.();
      this.#paint();
    }).observe(canvas);
    addEventListener("themechange", () => this.redraw());
  }

  redraw() {
    if (this.#due) return;
    this.#due = true;
    requestAnimationFrame(() => {
      this.#due = false;
      this.#paint();
    });
  }

  #paint() {
    const [{ view, canvas }, ratio] = [this, Math.min(devicePixelRatio, 2)];
    const [width, height] = [Math.round(view.width * ratio), Math.round(view.height * ratio)];
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    context.clearRect(0, 0, view.width + 1, view.height + 1);
    this.draw(context);
  }
}
