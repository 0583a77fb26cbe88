// Numbers in words, and the one way in which text reaches the page: never as markup.

export const $ = (selector, within = document) => within.querySelector(selector);

export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const fromTemplate = (selector) => $(selector).content.firstElementChild.cloneNode(true);

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
export const count = (number) => whole.format(number);

export function area(squareMetres) {
  if (squareMetres >= 1e6) return `${(squareMetres / 1e6).toFixed(2)} km²`;
  if (squareMetres >= 1e4) return `${(squareMetres / 1e4).toFixed(2)} ha`;
  return `${squareMetres < 10 ? squareMetres.toFixed(1) : count(squareMetres)} m²`;
}

export function clock(seconds) {
  const two = (number) => String(Math.floor(number)).padStart(2, "0");
  const hours = Math.floor(seconds / 3600);
  return `${hours ? `${hours}:${two((seconds / 60) % 60)}` : Math.floor(seconds / 60)}:${two(seconds % 60)}`;
}

export function age(seconds) {
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  return seconds < 120 ? `${Math.floor(seconds)} s` : `${count(Math.floor(seconds / 60))} min`;
}

/** Cut in the middle, since long names often differ only at the end. */
export function shorten(name, most = 24) {
  const letters = [...name];
  return letters.length <= most ? name : `${letters.slice(0, most / 2).join("")}…${letters.slice(1 - most / 2).join("")}`;
}

export async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A tablet reaches the page by plain HTTP, where browsers offer only the older way.
  const field = Object.assign(document.createElement("textarea"), { value: text, readOnly: true });
  document.body.append(field);
  field.select();
  document.execCommand("copy");
  field.remove();
}
