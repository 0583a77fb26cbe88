// Square tiles at every zoom. One that is not ready yet has a coarser or finer one stand in for it.

export const TILE = 256;
const KEPT = 320;

export class Pyramid {
  tiles = new Map(); // the least recently drawn first

  /** `box(zoom, x, y)` gives a tile's left, top, right and bottom on the screen. */
  constructor(box) {
    this.box = box;
  }

  /** A tile's `image` is undefined until it is ready, and null if there is nothing to draw. */
  tile(zoom, x, y) {
    const key = `${zoom}/${x}/${y}`;
    const tile = this.tiles.get(key) ?? { zoom, x, y, stale: true };
    this.tiles.delete(key);
    this.tiles.set(key, tile);
    return tile;
  }

  /** The tiles between two corners that are given in tiles, nearest the middle first. */
  within(zoom, [left, top], [right, bottom]) {
    const tiles = [];
    for (let y = Math.floor(top); y < bottom; y++) {
      for (let x = Math.floor(left); x < right; x++) tiles.push(this.tile(zoom, x, y));
    }
    for (const key of this.tiles.keys()) {
      if (this.tiles.size <= KEPT + tiles.length) break;
      this.tiles.delete(key);
    }
    const away = ({ x, y }) => Math.hypot(2 * x + 1 - left - right, 2 * y + 1 - top - bottom);
    return tiles.sort((a, b) => away(a) - away(b));
  }

  draw(context, { zoom, x, y }) {
    for (let up = 0; up <= 6; up++) {
      const image = this.#image(zoom - up, x >> up, y >> up);
      if (image === undefined) continue;
      const [side, mask] = [image?.width / 2 ** up, 2 ** up - 1];
      return image && context.drawImage(image, (x & mask) * side, (y & mask) * side, side, side, ...this.#place(context, zoom, x, y));
    }
    for (const [right, down] of [[0, 0], [1, 0], [0, 1], [1, 1]]) {
      const child = [zoom + 1, 2 * x + right, 2 * y + down];
      const image = this.#image(...child);
      if (image) context.drawImage(image, ...this.#place(context, ...child));
    }
  }

  #image(zoom, x, y) {
    return this.tiles.get(`${zoom}/${x}/${y}`)?.image;
  }

  // On whole pixels of the device, or seams would show.
  #place(context, zoom, x, y) {
    const ratio = context.getTransform().a;
    const [left, top, right, bottom] = this.box(zoom, x, y).map((edge) => Math.round(edge * ratio) / ratio);
    return [left, top, right - left, bottom - top];
  }
}
