// The classes, the list of zones and the chosen one's card. Only the rows in view exist.

import { $, area, copy, count, fromTemplate, say } from "./shared/text.js";

const ROW = 59; // pixels
const SPARE = 4; // rows beyond each end of the view

export class ZoneList {
  #list = $("#list");
  #order = [];
  #rows = new Map(); // by zone id
  #chips = new Map(); // by class name

  constructor(store, { onChoose, onFilter }) {
    Object.assign(this, { store, onChoose, onFilter });
    this.#list.onscroll = () => this.showRows();
    new ResizeObserver(() => this.showRows()).observe(this.#list);
    $("#order").onchange = () => {
      this.#list.scrollTop = 0;
      this.sort();
    };
    $("#chosen .close").onclick = () => onChoose(null);
  }

  sort() {
    const { zones, hidden, covered } = this.store;
    const [field, sign] = $("#order").value === "doubt" ? ["confidence", -1] : [$("#order").value, 1];
    this.#order = [...zones.values()].filter((zone) => !hidden.has(zone.class));
    this.#order.sort((a, b) => sign * (b[field] - a[field]) || a.id - b.id);
    const some = this.#order.length < zones.size ? `${count(this.#order.length)} of ` : "";
    say($("#count"), `${some}${zones.size ? count(zones.size) : "No"} zone${zones.size === 1 ? "" : "s"}`);
    say($("#covered"), covered > 1e-3 ? `${area(covered)} covered` : "");
    $("ul", this.#list).style.height = `${this.#order.length * ROW}px`;
    this.#showClasses();
    this.showRows();
  }

  reveal(zone) {
    const top = this.#order.findIndex(({ id }) => id === zone.id) * ROW;
    this.#list.scrollTop = Math.min(Math.max(this.#list.scrollTop, top + ROW - this.#list.clientHeight), top);
  }

  showRows() {
    const { scrollTop, clientHeight } = this.#list;
    const first = Math.max(0, Math.floor(scrollTop / ROW) - SPARE);
    const shown = this.#order.slice(first, Math.ceil((scrollTop + clientHeight) / ROW) + SPARE);
    const rows = new Map(shown.map(({ id }) => [id, this.#rows.get(id) ?? fromTemplate("#row")]));
    for (const [id, row] of this.#rows) if (!rows.has(id)) row.remove();
    const parent = $("ul", this.#list);
    shown.forEach((zone, index) => {
      const row = rows.get(zone.id);
      if (parent.children[index] !== row) parent.insertBefore(row, parent.children[index] ?? null);
      Object.assign(row.style, { top: `${(first + index) * ROW}px`, height: `${ROW}px` });
      row.setAttribute("aria-current", zone.id === this.store.chosen);
      $(".choose", row).onclick = () => this.onChoose(zone);
      this.#describe(row, zone, "\n");
    });
    this.#rows = rows;
    this.#showCard();
  }

  #showCard() {
    const [card, zone] = [$("#chosen"), this.store.zones.get(this.store.chosen)];
    card.hidden = !zone;
    if (!zone) return;
    this.#describe(card, zone, ", ");
    const frames = `${count(zone.sightings)} frame${zone.sightings === 1 ? "" : "s"}`;
    say($(".quality", card), `Seen in ${frames}, placed to ±${zone.uncertainty_m} m`);
  }

  #describe(element, zone, separator) {
    const place = [zone.latitude.toFixed(6), zone.longitude.toFixed(6)];
    const [image, frame, button] = [$("img", element), this.store.thumbnails.get(zone.id), $(".place", element)];
    element.style.setProperty("--colour", this.store.colour(zone.class));
    say($(".name", element), zone.class);
    say($(".id", element), `#${zone.id}`);
    say($(".facts", element), `${area(zone.area_m2)} · confidence ${zone.confidence.toFixed(2)}`);
    say(button, place.join(separator));
    button.onclick = async () => {
      await copy(place.join(", "));
      button.classList.add("copied");
      setTimeout(() => button.classList.remove("copied"), 1500);
    };
    const source = `thumbnails/${zone.id}?frame=${frame}`;
    image.hidden = frame === undefined;
    if (!image.hidden && image.getAttribute("src") !== source) image.src = source;
  }

  // Classes of no interest have no zones, but the frame shows them, so they are in the legend too.
  #showClasses() {
    const { zones, colours, classes, hidden } = this.store;
    const totals = new Map();
    for (const zone of zones.values()) totals.set(zone.class, (totals.get(zone.class) ?? 0) + zone.area_m2);
    if (JSON.stringify([...colours.keys()]) !== JSON.stringify([...this.#chips.keys()])) {
      this.#chips = new Map([...colours.keys()].map((name) => [name, fromTemplate("#chip")]));
      $("#classes").replaceChildren(...this.#chips.values());
    }
    for (const [name, chip] of this.#chips) {
      chip.style.setProperty("--colour", this.store.colour(name));
      chip.setAttribute("aria-pressed", !hidden.has(name));
      chip.setAttribute("aria-disabled", !classes.includes(name));
      chip.title = totals.has(name) ? `${area(totals.get(name))} in all` : "";
      chip.onclick = classes.includes(name) ? () => this.onFilter(name) : null;
      say($(".name", chip), name);
      say($("small", chip), totals.has(name) ? share(totals.get(name) / this.store.covered) : "");
    }
  }
}

const share = (part) => (part < 0.005 ? "<1%" : `${Math.round(100 * Math.min(part, 1))}%`);
