// The map: its layers from the bottom up, its controls, and where it looks.

import { listen } from "./shared/gestures.js";
import { ImageLayer } from "./image_layer.js";
import { drawAircraft, drawLabels, drawLandmarks, drawPin, drawTrack } from "./marks.js";
import { $, count, say } from "./shared/text.js";
import { MapView } from "./map_view.js";
import { followMosaic } from "./mosaic.js";
import { Surface } from "./shared/surface.js";
import { ZoneLayer } from "./zone_layer.js";

const MARGIN = 44; // pixels round what is fitted
const LOOSE = 1.25; // times as much as is needed may be in view
const CLOSEST = 2 ** 30;
const ONLINE_ZOOM = 19;

export class FlightMap {
  view = new MapView();
  #canvas = $("#map");
  #backgrounds = [];
  #home = []; // the GeoTIFF's corners
  #mode = "fit"; // "follow", or "free" once the user has moved it
  #labelled = [];
  #current = false;
  #marks = "";
  #placed = false;
  #surface;

  constructor(store, onChoose) {
    const { view } = this;
    this.store = store;
    this.zones = new ZoneLayer(view, store);
    const zoom = (factor, ...place) => {
      view.zoom(factor, ...place);
      this.#setMode(this.#mode === "follow" ? "follow" : "free");
    };
    const pan = (right, down) => {
      view.pan(right, down);
      this.#setMode("free");
    };
    const tap = (left, top) => {
      const cell = store.grid && this.zones.cellAt(left, top).map(Math.floor);
      onChoose(cell && store.zoneIn(...cell), view.degreesAt(left, top), cell && store.cell(...cell));
      const { right, below } = this.#underCard();
      if (left < right + MARGIN && below && top > view.height - below - MARGIN) pan(0, (view.height - below) / 2 - top);
    };
    listen(this.#canvas, { pan, zoom, tap });
    $("#zoom-in").onclick = () => zoom(2);
    $("#zoom-out").onclick = () => zoom(0.5);
    $("#fit").onclick = () => this.#setMode("fit");
    $("#follow").onclick = () => this.#setMode(this.#mode === "follow" ? "free" : "follow");
    $("#tint").onclick = ({ target }) => {
      target.setAttribute("aria-pressed", (this.zones.filled = !this.zones.filled));
      this.change("all");
    };
    addEventListener("themechange", () => this.change("all"));
    this.#surface = new Surface(this.#canvas, view, { draw: (context) => this.#draw(context), onResize: () => this.#aim() });
  }

  setBackgrounds({ background, tiles }) {
    const layer = (...options) => new ImageLayer(this.view, ...options, () => this.#surface.redraw());
    this.#backgrounds = [
      tiles && layer(tiles.url, ONLINE_ZOOM, 1),
      background && layer("background/{z}/{x}/{y}", background.finest, Math.min(devicePixelRatio, 2)),
    ].filter(Boolean);
    this.#home = background ? [background.bounds.slice(0, 2), background.bounds.slice(2)] : [];
    const [given, mosaic] = [this.#backgrounds, layer("mosaic/{z}/{x}/{y}?{n}", 0, Math.min(devicePixelRatio, 2))];
    const show = (finest) => {
      const was = this.zones.overBackground;
      finest === null ? mosaic.pyramid.tiles.clear() : mosaic.renew(finest);
      this.#backgrounds = finest === null ? given : [...given, mosaic];
      this.zones.overBackground = this.#backgrounds.length > 0;
      $("#tint").hidden = !this.zones.overBackground;
      say($("#credit"), [finest !== null && "Photo mosaic: a quick look", tiles?.credit].filter(Boolean).join(" · "));
      if (was !== this.zones.overBackground) this.zones.repaint("all");
      this.#surface.redraw();
    };
    show(null);
    followMosaic(show);
  }

  /** After the store has changed: `patches` look different, and the aircraft's position may be stale. */
  change(patches, current = this.#current) {
    const { aircraft, footprint, track, landmarks } = this.store;
    const marks = JSON.stringify([aircraft, footprint, track.length, track.at(-1), landmarks, current]);
    if (!patches.length && marks === this.#marks) return; // spares a tablet's battery
    [this.#marks, this.#current] = [marks, current];
    if (patches.length) {
      const zones = [...this.store.zones.values()].filter((zone) => this.store.shows(zone.class));
      this.#labelled = zones.sort((a, b) => b.area_m2 - a.area_m2);
    }
    this.zones.repaint(patches);
    this.#aim(true);
    this.#surface.redraw();
  }

  visit(zone) {
    const around = this.zones.bounds(this.store.patchesOf(new Set([zone.id])));
    this.view.frame([[zone.longitude, zone.latitude], ...around], MARGIN, CLOSEST, this.#underCard().below);
    this.#setMode("free");
  }

  showAll() {
    this.#setMode("fit");
  }

  /** How far the chosen zone's card reaches into the map, from the left and from below. */
  #underCard() {
    const [card, map] = [$("#chosen").getBoundingClientRect(), this.#canvas.getBoundingClientRect()];
    const over = card.width && card.top < map.bottom && card.left < map.right;
    return over ? { right: card.right - map.left, below: map.bottom - card.top } : { right: 0, below: 0 };
  }

  #setMode(mode) {
    this.#mode = mode;
    for (const name of ["fit", "follow"]) $(`#${name}`).setAttribute("aria-pressed", mode === name);
    this.#aim();
    this.#surface.redraw();
  }

  /** `calmly` leaves a view that is good enough, so that the map does not twitch with each frame. */
  #aim(calmly = false) {
    const { view, store } = this;
    if (this.#mode === "fit" || !this.#placed) {
      const aircraft = store.aircraft ? [store.aircraft.slice(0, 2)] : [];
      const marks = [...store.track.filter(Boolean), ...(store.footprint ?? []), ...aircraft, ...store.landmarks.map(([, ...place]) => place)];
      const flown = [...this.zones.bounds(store.patches.values()), ...marks];
      const points = flown.length ? flown : this.#home;
      const { x, y, scale } = view;
      const enough = calmly && this.#placed && points.every((point) => view.shows(point));
      if (points.length) view.frame(points, MARGIN, CLOSEST);
      if (enough && view.scale < LOOSE * scale) Object.assign(view, { x, y, scale });
      this.#placed ||= points.length > 0;
    }
    if (this.#mode === "follow" && store.aircraft) [view.x, view.y] = view.world(...store.aircraft);
  }

  #draw(context) {
    const { view, store } = this;
    $("#stage footer").hidden = !this.#placed;
    if (!this.#placed) return;
    for (const background of this.#backgrounds) background.draw(context);
    const unfinished = this.zones.draw(context);
    drawTrack(context, view, store);
    drawLandmarks(context, view, store);
    drawAircraft(context, view, store, this.#current);
    drawLabels(context, view, store, this.#labelled);
    if (store.zones.has(store.chosen)) drawPin(context, view, store.zones.get(store.chosen));
    if (store.pinned) drawPin(context, view, { longitude: store.pinned[0], latitude: store.pinned[1] });
    this.#drawScale();
    this.#canvas.setAttribute("aria-busy", unfinished);
    if (unfinished) this.#surface.redraw();
  }

  #drawScale() {
    const longest = 130 * this.view.metresPerPixel;
    const power = 10 ** Math.floor(Math.log10(longest));
    const metres = power * [5, 2, 1].find((step) => step * power <= longest * 1.001);
    const bar = $("#scale span");
    bar.style.width = `${Math.round(metres / this.view.metresPerPixel)}px`;
    say(bar, metres >= 1000 ? `${count(metres / 1000)} km` : `${Number(metres.toPrecision(1))} m`);
  }
}
