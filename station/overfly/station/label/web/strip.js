// The pictures, those most worth labelling first.

import { $, fromTemplate, say } from "./shared/text.js";

export class Strip {
  pictures = [];
  #rows = new Map();
  #seen = new Set();
  #open = null;
  #colours = [];

  constructor() {
    // Nothing moves from under the pointer.
    $("#pictures").onpointerleave = () => this.#arrange();
  }

  show(pictures, colours) {
    [this.pictures, this.#colours] = [pictures, colours];
    for (const picture of pictures) this.#fill(picture);
    const pointed = matchMedia("(hover: hover)").matches && $("#pictures").matches(":hover");
    if (!pointed || $("#pictures ul").children.length !== pictures.length) this.#arrange();
  }

  mark(key) {
    this.#seen.add((this.#open = key));
    for (const [each, row] of this.#rows) $("button", row).ariaCurrent = each === key;
    this.#rows.get(key)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** The best unlabelled picture that has not been open yet; else the one after this. */
  get next() {
    return this.pictures.find(({ key, classes, fault }) => !classes.length && !fault && !this.#seen.has(key))?.key ?? this.beside(1);
  }

  beside(step) {
    const place = this.pictures.findIndex(({ key }) => key === this.#open);
    return this.pictures.at((place + step) % this.pictures.length)?.key;
  }

  #fill({ key, name, reason, classes, fault }) {
    if (!this.#rows.has(key)) {
      const row = fromTemplate("#picture-row");
      $("img", row).src = `pictures/${key}/thumbnail`;
      Object.assign($("button", row), { ariaCurrent: key === this.#open, onclick: () => (location.hash = key) });
      say($(".name", row), name);
      this.#rows.set(key, row);
    }
    const row = this.#rows.get(key);
    const word = classes.length ? "" : reason === null ? fault : "Suggested";
    const marks = classes.map((k) => {
      const swatch = Object.assign(document.createElement("i"), { className: "swatch" });
      swatch.style.setProperty("--colour", this.#colours[k]);
      return swatch;
    });
    $("button", row).title = name;
    $(".marks", row).replaceChildren(...(word ? [Object.assign(document.createElement("b"), { textContent: word })] : marks));
  }

  #arrange() {
    const [list, rows] = [$("#pictures ul"), this.pictures.map(({ key }) => this.#rows.get(key))];
    if (rows.every((row, k) => list.children[k] === row)) return;
    const open = this.#rows.get(this.#open);
    const [row, strip] = [open, $("#pictures")].map((element) => element?.getBoundingClientRect());
    list.replaceChildren(...rows);
    if (row && row.bottom > strip.top && row.top < strip.bottom && row.right > strip.left && row.left < strip.right) this.mark(this.#open);
  }
}
