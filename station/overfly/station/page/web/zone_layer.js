// The zones and the ground covered, as tiles that are painted again only where the map has changed.

import { Pyramid, TILE } from "./pyramid.js";
import { PATCH } from "./store.js";
import { paint, paletteOf } from "./zone_paint.js";

const BUDGET = 6; // milliseconds of painting in one frame
const FINEST = 5;
const MANY = 500; // patches, past which it is quicker to paint everything again than to look

export class ZoneLayer {
  overBackground = false;
  filled = true;

  constructor(view, store) {
    Object.assign(this, { view, store });
    this.pyramid = new Pyramid((zoom, x, y) => {
      const side = TILE / 2 ** zoom;
      return [...this.#pixel(x * side, -y * side), ...this.#pixel((x + 1) * side, -(y + 1) * side)];
    });
  }

  degrees(x, y) {
    const { origin, steps } = this.store.grid;
    return [origin[0] + x * steps[0], origin[1] + y * steps[1]];
  }

  cellAt(left, top) {
    const { origin, steps } = this.store.grid;
    const [longitude, latitude] = this.view.degreesAt(left, top);
    const east = longitude - origin[0] - 360 * Math.round(this.view.x - (origin[0] + 180) / 360);
    return [east / steps[0], (latitude - origin[1]) / steps[1]];
  }

  /** Opposite corners of the ground seen in some patches, in degrees. */
  bounds(patches) {
    let [west, south, east, north] = [Infinity, Infinity, -Infinity, -Infinity];
    for (const patch of patches) {
      if (!patch.covered) continue;
      [west, south] = [Math.min(west, patch.west), Math.min(south, patch.south)];
      [east, north] = [Math.max(east, patch.east), Math.max(north, patch.north)];
    }
    return west < east ? [this.degrees(west, south), this.degrees(east, north)] : [];
  }

  /** Takes patches, or "all". */
  repaint(patches) {
    for (const tile of patches.length ? this.pyramid.tiles.values() : []) {
      const side = TILE / 2 ** tile.zoom / PATCH;
      const reach = (side * 1.05 + 1.1) / 2; // outlines look a little way into the next tile
      const [x, y] = [(tile.x + 0.5) * side - 0.5, -(tile.y + 0.5) * side - 0.5];
      tile.stale ||=
        patches === "all" ||
        patches.length > MANY ||
        patches.some((patch) => Math.abs(patch.x - x) < reach && Math.abs(patch.y - y) < reach);
    }
  }

  /** Returns whether any painting is left for the next frame. */
  draw(context) {
    const { view, store, pyramid } = this;
    if (!store.grid) return false;
    const cell = (store.grid.steps[0] / 360) * view.scale * Math.min(devicePixelRatio, 1.5);
    const zoom = Math.min(Math.round(Math.log2(cell) + 0.2), FINEST);
    const corners = [this.cellAt(0, 0), this.cellAt(view.width, view.height)];
    const tiles = pyramid.within(zoom, ...corners.map(([x, y]) => [(x * 2 ** zoom) / TILE, (-y * 2 ** zoom) / TILE]));
    const stale = tiles.filter((tile) => tile.stale).sort((a, b) => (a.painted ?? 0) - (b.painted ?? 0));
    const palette = stale.length && paletteOf(store, this.overBackground, this.filled);
    for (const until = performance.now() + BUDGET; stale.length && performance.now() < until; ) {
      const tile = stale.shift();
      const picture = paint(store, palette, tile);
      tile.image = picture && (tile.image ?? new OffscreenCanvas(TILE, TILE));
      tile.image?.getContext("2d").putImageData(picture, 0, 0);
      Object.assign(tile, { stale: false, painted: until });
    }
    for (const tile of tiles) pyramid.draw(context, tile);
    return stale.length > 0;
  }

  #pixel(x, y) {
    const { view, store } = this;
    const [across, down] = view.world(...this.degrees(0, y));
    return view.screen(across + (x * store.grid.steps[0]) / 360, down);
  }
}
