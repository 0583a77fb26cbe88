// The page's copy of the flight, which updates.py keeps current, and what the user has picked in it.

export const PATCH = 32;
export const [NOT_SEEN, UNRECOGNISED, NO_ZONE, FIRST_PIECE] = [0, 1, 2, 3];
export const patchKey = (x, y) => x * 2 ** 26 + y;
const span = (place, bits) => [place * PATCH + 31 - Math.clz32(bits & -bits), (place + 1) * PATCH - Math.clz32(bits)];

export class Store {
  grid = null;
  classes = [];
  colours = new Map(); // by class name: red, green, blue
  zones = new Map(); // by id
  patches = new Map(); // by patchKey
  thumbnails = new Map(); // by zone id: the frame that it was cut from
  track = []; // null where it breaks off
  aircraft = null; // longitude, latitude and heading
  footprint = null;
  landmarks = []; // name, longitude and latitude
  covered = 0; // square metres
  site = null; // tells one flight from the next: its map's origin
  hidden = new Set(); // class names
  only = null; // the one class to show
  chosen = null; // a zone's id
  pinned = null; // or the longitude and latitude of chosen ground

  /** Returns the patches that now look different, or "all". */
  apply(update) {
    let touched = update.map ? this.#changeMap(update.map) : [];
    if (JSON.stringify(update.colours) !== JSON.stringify([...this.colours])) {
      this.colours = new Map(update.colours);
      touched = "all";
    }
    if (update.track) this.track = this.track.slice(0, update.track.keep).concat(update.track.add);
    for (const id of update.thumbnails?.gone ?? []) this.thumbnails.delete(id);
    for (const [id, frame] of update.thumbnails?.add ?? []) this.thumbnails.set(id, frame);
    this.aircraft = update.aircraft;
    this.footprint = update.footprint;
    this.landmarks = update.landmarks;
    return touched;
  }

  /** A new connection sends everything again, perhaps of another flight. */
  forget() {
    const { site, hidden, only, chosen } = this;
    Object.assign(this, new Store(), { site, hidden, only, chosen });
  }

  shows(name) {
    return this.only === null ? !this.hidden.has(name) : name === this.only;
  }

  /** Hides a class that is shown, and the other way round. */
  toggle(name) {
    this.hidden = new Set(this.classes.filter((other) => this.shows(other) === (other === name)));
    this.only = null;
  }

  /** Shows only this class; the second time, all. */
  single(name) {
    this.hidden.clear();
    this.only = this.only === name ? null : name;
  }

  colour(name) {
    return `rgb(${this.colours.get(name) ?? [128, 128, 128]})`;
  }

  patchesOf(ids) {
    return ids.size ? [...this.patches.values()].filter((patch) => patch.zones.some((id) => ids.has(id))) : [];
  }

  /** A cell's value; NOT_SEEN where the map has none. */
  cell(x, y) {
    return this.patches.get(patchKey(x >> 5, y >> 5))?.cells[(y & 31) * PATCH + (x & 31)] ?? NOT_SEEN;
  }

  /** The zone that holds a cell, unless its class is hidden. */
  zoneIn(x, y) {
    const patch = this.patches.get(patchKey(x >> 5, y >> 5));
    const zone = patch && this.zones.get(patch.zones[this.cell(x, y) - FIRST_PIECE]);
    return zone && this.shows(zone.class) ? zone : null;
  }

  #changeMap(map) {
    if (map.fresh) {
      this.zones.clear();
      this.patches.clear();
      this.covered = 0;
    }
    if (map.grid && String(map.grid.origin) !== this.site) {
      // Zones are numbered afresh in each flight.
      Object.assign(this, { site: String(map.grid.origin), hidden: new Set(), only: null, chosen: null });
    }
    this.grid = map.grid;
    this.classes = map.classes;
    // A speck becomes a zone, or stops being one, with no change to its patches.
    const relisted = new Set(map.goneZones);
    for (const id of map.goneZones) this.zones.delete(id);
    for (const zone of map.zones) {
      if (this.zones.get(zone.id)?.class !== zone.class) relisted.add(zone.id);
      this.zones.set(zone.id, zone);
    }
    const touched = this.patchesOf(relisted);
    for (const [x, y] of [...map.gonePatches, ...map.patches]) {
      this.covered -= this.patches.get(patchKey(x, y))?.covered ?? 0;
      this.patches.delete(patchKey(x, y));
      touched.push({ x, y });
    }
    for (const [x, y, base64, zones, cellArea] of map.patches) {
      const text = atob(base64);
      const cells = new Uint8Array(text.length);
      let [seen, columns, rows] = [0, 0, 0]; // the last two have a bit for each that has a cell seen
      for (let i = 0; i < cells.length; i++) {
        if ((cells[i] = text.charCodeAt(i)) === NOT_SEEN) continue;
        seen++;
        columns |= 1 << (i & 31);
        rows |= 1 << (i >> 5);
      }
      const [[west, east], [south, north]] = [span(x, columns), span(y, rows)];
      this.patches.set(patchKey(x, y), { x, y, cells, zones, west, south, east, north, covered: seen * cellArea });
      this.covered += seen * cellArea;
    }
    return map.fresh || relisted.has(this.chosen) ? "all" : touched;
  }
}
