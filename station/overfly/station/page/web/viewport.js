// Which part of the world is on the screen. The world is Web Mercator, 1 wide, from its top left corner.

const EQUATOR = 40075016.686; // metres
const [LEAST, MOST] = [2 ** 10, 2 ** 34];
const RADIAN = Math.PI / 180;

export class Viewport {
  x = 0.5;
  y = 0.5;
  scale = 2 ** 26; // CSS pixels across the world
  width = 1;
  height = 1;

  /** Of a longitude's turns round the world, the one nearest the view: a flight may cross 180°. */
  world(longitude, latitude) {
    const x = (longitude + 180) / 360;
    return [x + Math.round(this.x - x), 0.5 - Math.asinh(Math.tan(latitude * RADIAN)) / (2 * Math.PI)];
  }

  screen(x, y) {
    return [(x - this.x) * this.scale + this.width / 2, (y - this.y) * this.scale + this.height / 2];
  }

  pixel(longitude, latitude) {
    return this.screen(...this.world(longitude, latitude));
  }

  worldAt(left, top) {
    return [this.x + (left - this.width / 2) / this.scale, this.y + (top - this.height / 2) / this.scale];
  }

  degreesAt(left, top) {
    const [x, y] = this.worldAt(left, top);
    return [x * 360 - 180, Math.atan(Math.sinh((0.5 - y) * 2 * Math.PI)) / RADIAN];
  }

  get metresPerPixel() {
    return EQUATOR / Math.cosh((0.5 - this.y) * 2 * Math.PI) / this.scale;
  }

  pan(right, down) {
    this.x -= right / this.scale;
    this.y = Math.min(Math.max(this.y - down / this.scale, 0), 1);
  }

  zoom(factor, left = this.width / 2, top = this.height / 2) {
    const place = this.worldAt(left, top);
    this.scale = Math.min(Math.max(this.scale * factor, LEAST), MOST);
    const [x, y] = this.screen(...place);
    this.pan(left - x, top - y);
  }

  shows(point) {
    const [left, top] = this.pixel(...point);
    return left > 0 && top > 0 && left < this.width && top < this.height;
  }

  /** Shows all these longitudes and latitudes, but comes no closer than `closest`. `below` pixels are kept clear. */
  fit(points, margin, closest, below = 0) {
    [this.x] = this.world(...points[0]);
    let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
    for (const point of points) {
      const [x, y] = this.world(...point);
      [left, top, right, bottom] = [Math.min(left, x), Math.min(top, y), Math.max(right, x), Math.max(bottom, y)];
    }
    [this.x, this.y] = [(left + right) / 2, (top + bottom) / 2];
    const scale = Math.min((this.width - 2 * margin) / (right - left), (this.height - 2 * margin - below) / (bottom - top));
    this.scale = Math.min(Math.max(scale, LEAST), closest);
    this.pan(0, -below / 2);
  }
}
