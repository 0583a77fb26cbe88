// Follows the mosaic that the station paints from the flight's own pictures.

const INTERVAL = 2000; // milliseconds

let timer;

/** Calls `onChange` with the finest zoom of each new painting, or with null when there is none. */
export async function followMosaic(onChange, shown = 0) {
  let number, finest, coming;
  try {
    ({ number, finest, coming } = await (await fetch("mosaic")).json());
  } catch {
    return; // the station has gone; its next greeting starts this again
  }
  if (number !== shown) onChange(finest);
  clearTimeout(timer);
  if (coming) timer = setTimeout(() => followMosaic(onChange, number), INTERVAL);
}
