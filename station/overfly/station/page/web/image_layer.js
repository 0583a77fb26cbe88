// A background of pictures in the usual z/x/y tiles: the user's GeoTIFF, or an online map.

import { Pyramid, TILE } from "./pyramid.js";

const AT_ONCE = 6;
const RETRY = 10000; // milliseconds

export class ImageLayer {
  #loading = 0;
  #renewals = 0;

  constructor(view, url, finest, sharpness, onLoad) {
    Object.assign(this, { view, url, finest, sharpness, onLoad });
    this.pyramid = new Pyramid((zoom, x, y) => [
      ...view.screen(x / 2 ** zoom, y / 2 ** zoom),
      ...view.screen((x + 1) / 2 ** zoom, (y + 1) / 2 ** zoom),
    ]);
  }

  /** Load the tiles again. Each stays in view until its successor comes. */
  renew(finest) {
    this.finest = finest;
    this.#renewals++;
    for (const [key, tile] of this.pyramid.tiles) {
      if (tile.zoom > finest) this.pyramid.tiles.delete(key);
      tile.stale = true;
    }
  }

  draw(context) {
    const { view, pyramid } = this;
    const zoom = Math.min(Math.round(Math.log2((view.scale * this.sharpness) / TILE)), this.finest);
    const corners = [view.pointAt(0, 0), view.pointAt(view.width, view.height)];
    for (const tile of pyramid.within(zoom, ...corners.map((corner) => corner.map((v) => v * 2 ** zoom)))) {
      if (tile.y < 0 || tile.y >= 2 ** zoom) continue;
      if (tile.stale && this.#loading < AT_ONCE) this.#load(tile);
      pyramid.draw(context, tile);
    }
  }

  async #load(tile) {
    const [image, across] = [new Image(), 2 ** tile.zoom];
    const x = ((tile.x % across) + across) % across;
    image.src = this.url.replaceAll("{z}", tile.zoom).replaceAll("{x}", x).replaceAll("{y}", tile.y).replace("{n}", this.#renewals);
    tile.stale = false;
    this.#loading++;
    try {
      await image.decode();
      tile.image = image;
    } catch {
      setTimeout(() => (tile.stale = true), RETRY); // there is none here, or no internet just now
    }
    this.#loading--;
    this.onLoad();
  }
}
