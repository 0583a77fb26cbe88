// Edits that the server has yet to save. They wait in the browser's storage, and outlive a reload or a crash.

import { answer, oneAtATime } from "./server.js";
import { post } from "./shared/post.js";

export const newId = () => crypto.getRandomValues(new Uint32Array(2)).join("-");

export class Outbox {
  #prefix;
  #unstored = new Map(); // when the storage is full
  #elsewhere = new Set(); // pictures that are not in this flight, or not yet
  #time = 0;
  problem = "";

  /** `onSaved(edit)` follows each edit that is saved, and `onChange()` any change to `waiting` or `problem`. */
  constructor(folder, { onSaved, onChange }) {
    this.#prefix = `edit ${JSON.stringify(folder)} `;
    Object.assign(this, { onSaved, onChange });
  }

  /** Edits as `{ picture, draw }` or `{ picture, undo }`, the oldest first. */
  get waiting() {
    return this.#entries().map(([, edit]) => edit).filter((edit) => !this.#elsewhere.has(edit.picture));
  }

  add(edit) {
    if (edit.undo) for (const [name, { draw }] of this.#entries()) if (draw?.id === edit.undo) this.#remove(name);
    this.#time = Math.max(this.#time + 1, Date.now());
    const name = `${this.#prefix}${this.#time} ${newId()}`;
    try {
      localStorage.setItem(name, JSON.stringify(edit));
    } catch {
      this.#unstored.set(name, edit);
    }
    this.onChange();
    this.send();
  }

  /** Another tab may send the same edit, which does no harm. */
  send = oneAtATime(async () => {
    const held = new Set(); // a picture's edits stay in order, but do not hold up another's
    let problem = "";
    for (const [name, { picture, ...edit }] of this.#entries()) {
      if (held.has(picture) || !(name in localStorage || this.#unstored.has(name))) continue;
      try {
        await answer(post(`pictures/${picture}/labels`, edit));
        this.#elsewhere.delete(picture);
        this.#remove(name);
        this.onSaved({ picture, ...edit });
      } catch (error) {
        if (error.status === 404) this.#elsewhere.add(picture);
        else problem = error.message;
        if (error.status === 400) this.#remove(name);
        else held.add(picture);
      }
    }
    this.problem = problem;
    this.onChange();
  });

  #entries() {
    const names = Object.keys(localStorage).filter((name) => name.startsWith(this.#prefix));
    const stored = names.map((name) => [name, JSON.parse(localStorage.getItem(name))]).filter(([, edit]) => edit);
    return [...stored, ...this.#unstored].sort(([a], [b]) => (a < b ? -1 : 1));
  }

  #remove(name) {
    localStorage.removeItem(name);
    this.#unstored.delete(name);
  }
}
