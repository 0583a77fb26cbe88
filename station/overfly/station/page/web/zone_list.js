// The list of zones. Only the rows in view exist.

import { $, area, count, fromTemplate, say, shorten } from "./shared/text.js";
import { describeZone } from "./zone_card.js";

const ROW = 59; // pixels
const SPARE = 4; // rows beyond each end of the view
const AFTER_TOUCH = 5000; // milliseconds for which the rows stay put after a finger has left them

export class ZoneList {
  #list = $("#list");
  #order = [];
  #rows = new Map(); // by zone id
  #held = false;
  #release;

  constructor(store, onChoose) {
    Object.assign(this, { store, onChoose });
    this.#list.onscroll = () => this.showRows();
    new ResizeObserver(() => this.showRows()).observe(this.#list);
    $("#order").onchange = () => {
      this.#list.scrollTop = 0;
      this.sort();
    };
    this.#list.onpointerenter = () => {
      clearTimeout(this.#release);
      this.#held = true;
    };
    this.#list.onpointerleave = ({ pointerType }) => {
      const release = () => {
        this.#held = false;
        this.update();
      };
      this.#release = setTimeout(release, pointerType === "mouse" ? 0 : AFTER_TOUCH);
    };
  }

  /** After the map has changed. Under the pointer, rows keep their places, and new zones go at the end. */
  update() {
    if (!this.#held) return this.sort();
    const unlisted = new Map(this.#shown().map((zone) => [zone.id, zone]));
    const kept = this.#order.map((zone) => this.store.zones.get(zone.id) ?? zone);
    for (const { id } of kept) unlisted.delete(id);
    this.#show([...kept, ...unlisted.values()]);
  }

  sort() {
    const [field, sign] = $("#order").value === "doubt" ? ["confidence", -1] : [$("#order").value, 1];
    this.#show(this.#shown().sort((a, b) => sign * (b[field] - a[field]) || a.id - b.id));
  }

  #shown() {
    return [...this.store.zones.values()].filter((zone) => this.store.shows(zone.class));
  }

  #show(order) {
    const { zones, covered } = this.store;
    const shown = order.filter(({ id }) => zones.has(id)).length;
    this.#order = order;
    const some = shown < zones.size ? `${count(shown)} of ` : "";
    say($("#count"), `${some}${zones.size ? count(zones.size) : "No"} zone${zones.size === 1 ? "" : "s"}`);
    say($("#covered"), covered > 1e-3 ? `${area(covered)} covered` : "");
    $("ul", this.#list).style.height = `${this.#order.length * ROW}px`;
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
      describeZone(row, this.store, zone, { name: shorten(zone.class), separator: "\n" });
    });
    this.#rows = rows;
  }
}
