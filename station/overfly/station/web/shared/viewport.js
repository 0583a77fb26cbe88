// Which part of a plane is on the screen: a photo in its pixels, or the world.

export class Viewport {
  x = 0; // the point in the middle of the screen
  y = 0;
  scale = 1; // CSS pixels to a unit of the plane
  width = 1;
  height = 1;

  /** `least` and `most` limit the scale; the middle stays within `bounds`: left, top, right and bottom. */
  constructor({ least, most, bounds }) {
    Object.assign(this, { least, most, bounds });
  }

  screen(x, y) {
    return [(x - this.x) * this.scale + this.width / 2, (y - this.y) * this.scale + this.height / 2];
  }

  pointAt(left, top) {
    return [this.x + (left - this.width / 2) / this.scale, this.y + (top - this.height / 2) / this.scale];
  }

  pan(right, down) {
    const [left, top, farthest, bottom] = this.bounds;
    this.x = clamp(this.x - right / this.scale, left, farthest);
    this.y = clamp(this.y - down / this.scale, top, bottom);
  }

  /** The point at `left`, `top` on the screen stays where it is. */
  zoom(factor, left = this.width / 2, top = this.height / 2) {
    const point = this.pointAt(left, top);
    this.scale = clamp(this.scale * factor, this.least, this.most);
    const [x, y] = this.screen(...point);
    this.pan(left - x, top - y);
  }

  /** Shows all these points with `margin` pixels round them, at a scale up to `closest`. `below` pixels are kept clear. */
  fit(points, margin = 0, closest = this.most, below = 0) {
    let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
    for (const [x, y] of points) {
      [left, top, right, bottom] = [Math.min(left, x), Math.min(top, y), Math.max(right, x), Math.max(bottom, y)];
    }
    [this.x, this.y] = [(left + right) / 2, (top + bottom) / 2];
    const scale = Math.min((this.width - 2 * margin) / (right - left), (this.height - 2 * margin - below) / (bottom - top));
    this.scale = clamp(scale, this.least, closest);
    this.pan(0, -below / 2);
  }
}

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
