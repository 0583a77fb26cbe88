// Which part of the world is on the screen. The world is Web Mercator, 1 wide, from its top left corner.

import { Viewport } from "./shared/viewport.js";

const EQUATOR = 40075016.686; // metres
const RADIAN = Math.PI / 180;

export class MapView extends Viewport {
  x = 0.5;
  y = 0.5;
  scale = 2 ** 26;

  constructor() {
    super({ least: 2 ** 10, most: 2 ** 34, bounds: [-Infinity, 0, Infinity, 1] });
  }

  /** Of a longitude's turns round the world, the one nearest the view: a flight may cross 180°. */
  world(longitude, latitude) {
    const x = (longitude + 180) / 360;
    return [x + Math.round(this.x - x), 0.5 - Math.asinh(Math.tan(latitude * RADIAN)) / (2 * Math.PI)];
  }

  pixel(longitude, latitude) {
    return this.screen(...this.world(longitude, latitude));
  }

  degreesAt(left, top) {
    const [x, y] = this.pointAt(left, top);
    return [x * 360 - 180, Math.atan(Math.sinh((0.5 - y) * 2 * Math.PI)) / RADIAN];
  }

  get metresPerPixel() {
    return EQUATOR / Math.cosh((0.5 - this.y) * 2 * Math.PI) / this.scale;
  }

  shows(place) {
    const [left, top] = this.pixel(...place);
    return left > 0 && top > 0 && left < this.width && top < this.height;
  }

  /** As `fit`, for longitudes and latitudes. */
  frame(places, ...limits) {
    [this.x] = this.world(...places[0]);
    this.fit(places.map((place) => this.world(...place)), ...limits);
  }
}
