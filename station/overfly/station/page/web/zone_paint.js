// Paints one tile of the map from its cells. The cost is by the pixel, however many zones there are.

import { TILE } from "./pyramid.js";
import { FIRST_PIECE, NO_ZONE, NOT_SEEN, PATCH, UNRECOGNISED, patchKey } from "./store.js";

// A code is a cell's own value below FIRST_PIECE; from there up it is a class, with this bit for the chosen zone.
const CHOSEN = 256;
const RIM = 3; // pixels beyond the tile, which its outlines depend on
const SIDE = TILE + 2 * RIM;
const codes = new Uint16Array(SIDE * SIDE);
const samples = new Uint16Array(SIDE * SIDE);
const picture = new ImageData(TILE, TILE);
const pixels = new Uint32Array(picture.data.buffer);

const rgba = ([red, green, blue], alpha) => ((Math.round(alpha * 255) << 24) | (blue << 16) | (green << 8) | red) >>> 0;
const mix = (from, to, share) => from.map((value, index) => Math.round(value + share * (to[index] - value)));
const [WHITE, INK, GREY] = [[255, 255, 255], [16, 24, 31], [96, 108, 119]];
// As --covered and --hatch in map.css.
const THEMES = {
  light: { covered: WHITE, hatch: [176, 185, 193], outline: INK },
  dark: { covered: [58, 71, 83], hatch: [128, 142, 155], outline: WHITE },
};

/** Colours by code. Over a background, zones are a tint with a bright edge. */
export function paletteOf(store, overBackground, filled) {
  const [fill, edge] = [new Uint32Array(2 * CHOSEN), new Uint32Array(2 * CHOSEN)];
  const { covered, hatch, outline } = THEMES[document.documentElement.dataset.theme];
  fill[NO_ZONE] = fill[UNRECOGNISED] = overBackground ? rgba(WHITE, filled ? 0.3 : 0) : rgba(covered, 1);
  edge[NO_ZONE] = edge[UNRECOGNISED] = rgba(overBackground ? INK : GREY, 1);
  const others = store.zones.has(store.chosen) ? 0.6 : 1; // they fade beside a chosen zone
  store.classes.forEach((name, index) => {
    const [colour, code] = [store.colours.get(name) ?? GREY, FIRST_PIECE + index];
    const strength = !overBackground ? 1 : filled ? 0.62 : 0;
    fill[code + CHOSEN] = rgba(colour, strength);
    fill[code] = rgba(colour, strength * others);
    edge[code] = rgba(mix(colour, overBackground ? WHITE : outline, 0.5), others);
  });
  return { fill, edge, filled, hatch: rgba(hatch, 1) };
}

/** A pixel is 2^−zoom cells wide, and y runs south. Returns null where nothing was seen. */
export function paint(store, palette, { zoom, x, y }) {
  const [left, top] = [x * TILE - RIM, y * TILE - RIM];
  if (zoom <= 0) {
    if (!sample(store, codes, left, top, SIDE, 2 ** -zoom)) return null;
  } else {
    const [firstX, firstY, side] = [(left >> zoom) - 1, (top >> zoom) - 1, (SIDE >> zoom) + 4];
    if (!sample(store, samples, firstX, firstY, side, 1)) return null;
    enlarge(left - firstX * 2 ** zoom, top - firstY * 2 ** zoom, side, 2 ** zoom);
  }
  colour(palette, zoom >= 0 || !palette.filled);
  return picture;
}

function sample(store, into, left, top, side, step) {
  const tables = new Map();
  const classes = new Map(store.classes.map((name, index) => [name, FIRST_PIECE + index]));
  const codeOf = (id) => {
    const name = store.zones.get(id)?.class;
    if (name === undefined || !store.shows(name)) return NO_ZONE;
    return classes.get(name) + (id === store.chosen ? CHOSEN : 0);
  };
  for (let row = 0; row < side; row++) {
    const cellY = -1 - (top + row) * step;
    let [patchX, cells, table] = [NaN, null, null];
    for (let column = 0; column < side; column++) {
      const cellX = (left + column) * step;
      if (cellX >> 5 !== patchX) {
        patchX = cellX >> 5;
        const patch = store.patches.get(patchKey(patchX, cellY >> 5));
        if (patch && !tables.has(patch)) tables.set(patch, [NOT_SEEN, UNRECOGNISED, NO_ZONE, ...patch.zones.map(codeOf)]);
        cells = patch?.cells;
        table = tables.get(patch);
      }
      into[row * side + column] = cells ? table[cells[(cellY & 31) * PATCH + (cellX & 31)]] : NOT_SEEN;
    }
  }
  return tables.size > 0;
}

// Each pixel goes to the code that weighs most among the four cells round it, which rounds off the steps.
function enlarge(left, top, side, factor) {
  for (let row = 0; row < SIDE; row++) {
    const v = (top + row + 0.5) / factor - 0.5;
    const above = Math.floor(v) * side, down = v - Math.floor(v);
    for (let column = 0; column < SIDE; column++) {
      const u = (left + column + 0.5) / factor - 0.5;
      const at = above + (u | 0);
      const a = samples[at], b = samples[at + 1], c = samples[at + side], d = samples[at + side + 1];
      let best = a;
      if (a !== b || a !== c || a !== d) {
        const across = u - (u | 0);
        const wa = (1 - across) * (1 - down), wb = across * (1 - down), wc = (1 - across) * down, wd = across * down;
        let most = wa + (a === b ? wb : 0) + (a === c ? wc : 0) + (a === d ? wd : 0);
        const forB = wb + (b === c ? wc : 0) + (b === d ? wd : 0), forC = wc + (c === d ? wd : 0);
        if (forB > most) (best = b), (most = forB);
        if (forC > most) (best = c), (most = forC);
        if (wd > most) best = d;
      }
      codes[row * SIDE + column] = best;
    }
  }
}

function colour({ fill, edge, hatch }, outlined) {
  const ink = rgba(INK, 1), white = rgba(WHITE, 1);
  const every = (at, reach) => codes[at - reach] & codes[at + reach] & codes[at - reach * SIDE] & codes[at + reach * SIDE];
  const some = (at, reach) => codes[at - reach] | codes[at + reach] | codes[at - reach * SIDE] | codes[at + reach * SIDE];
  for (let row = 0; row < TILE; row++) {
    for (let column = 0, at = (row + RIM) * SIDE + RIM; column < TILE; column++, at++) {
      const code = codes[at];
      let pixel = code === UNRECOGNISED && ((row + column) & 7) < 2 ? hatch : fill[code];
      if (code & CHOSEN) {
        if (!(every(at, RIM) & CHOSEN)) pixel = ink;
      } else if (some(at, 2) & CHOSEN) {
        pixel = white;
      } else if (code >= FIRST_PIECE) {
        if (outlined && every(at, 1) !== (some(at, 1) | code)) pixel = edge[code];
      } else if (code && !(codes[at - 1] && codes[at + 1] && codes[at - SIDE] && codes[at + SIDE])) {
        pixel = edge[code];
      }
      pixels[row * TILE + column] = pixel;
    }
  }
}
