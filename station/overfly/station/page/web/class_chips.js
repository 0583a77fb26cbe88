// The legend. A class's colour hides or shows it, and its name shows it alone.

import { $, area, fromTemplate, say } from "./shared/text.js";

const share = (part) => (part < 0.005 ? "<1%" : `${Math.round(100 * Math.min(part, 1))}%`);

export class ClassChips {
  #chips = new Map(); // by class name

  constructor(store, onFilter) {
    Object.assign(this, { store, onFilter });
  }

  // Classes of no interest have no zones, but the frame shows them, so they are in the legend too.
  show() {
    const { store } = this;
    const totals = new Map();
    for (const zone of store.zones.values()) totals.set(zone.class, (totals.get(zone.class) ?? 0) + zone.area_m2);
    const names = [...store.colours.keys()];
    if (JSON.stringify(names) !== JSON.stringify([...this.#chips.keys()])) {
      this.#chips = new Map(names.map((name) => [name, this.#make(name)]));
      $("#classes").replaceChildren(...this.#chips.values());
    }
    for (const [name, chip] of this.#chips) {
      const [show, only] = chip.children;
      chip.style.setProperty("--colour", store.colour(name));
      show.disabled = only.disabled = !store.classes.includes(name);
      show.setAttribute("aria-pressed", show.disabled || store.shows(name));
      only.setAttribute("aria-pressed", store.only === name);
      only.title = `${area(totals.get(name) ?? 0)} in all. Show ${store.only === name ? "all classes" : "only this class"}`;
      say($("small", chip), totals.has(name) ? share(totals.get(name) / store.covered) : "");
    }
  }

  #make(name) {
    const chip = fromTemplate("#chip");
    const [show, only] = chip.children;
    say($(".name", chip), name);
    show.title = `Show or hide ${name}`;
    show.onclick = () => this.onFilter(() => this.store.toggle(name));
    only.onclick = () => this.onFilter(() => this.store.single(name));
    return chip;
  }
}
