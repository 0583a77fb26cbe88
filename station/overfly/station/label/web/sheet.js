// The open picture's labels: loading them, changing them, undoing that, and the overlay that follows.

import { newId } from "./outbox.js";
import { answer, get, oneAtATime } from "./server.js";
import { $ } from "./shared/text.js";

const REMEMBERED = 100; // strokes of a picture that can be undone

export class Sheet {
  key = null;
  stamp = null; // of the labels that are shown
  #problems = new Map(); // by what was being loaded
  history = { done: [], undone: [], corners: [] }; // this tab's; it outlives a reload

  constructor(stage, outbox, onChange) {
    Object.assign(this, { stage, outbox, onChange });
  }

  get problem() {
    return [...this.#problems.values()].find(Boolean) ?? "";
  }

  async open(key) {
    [this.key, this.stamp] = [key, null];
    this.#problems.clear();
    this.history = JSON.parse(sessionStorage.getItem(key)) ?? { done: [], undone: [], corners: [] };
    this.stage.clear();
    this.stage.setStrokes(this.outbox.waiting.filter((edit) => edit.picture === key && edit.draw).map((edit) => edit.draw));
    delete $("#stage").dataset.shown;
    await this.reload(true);
  }

  draw(stroke, undone = []) {
    const draw = { ...stroke, id: newId() };
    this.remember({ done: [...this.history.done, draw].slice(-REMEMBERED), undone });
    this.stage.setStrokes([...this.stage.strokes, draw]);
    this.outbox.add({ picture: this.key, draw });
  }

  undo() {
    const { done, undone } = this.history;
    if (!done.length) return;
    const { id } = done.at(-1);
    this.remember({ done: done.slice(0, -1), undone: [...undone, done.at(-1)] });
    this.stage.setStrokes(this.stage.strokes.filter((stroke) => stroke.id !== id));
    this.outbox.add({ picture: this.key, undo: id });
  }

  redo() {
    const { undone } = this.history;
    if (undone.length) this.draw(undone.at(-1), undone.slice(0, -1));
  }

  remember(change) {
    Object.assign(this.history, change);
    try {
      sessionStorage.setItem(this.key, JSON.stringify(this.history));
    } catch {
      sessionStorage.clear(); // it is full, and holds only what could be undone
    }
    this.onChange();
  }

  /** So that redoing a stroke does not bring back a class's old name. */
  rename(old, name) {
    for (const stroke of [...this.history.done, ...this.history.undone]) if (stroke.label === old) stroke.label = name;
    this.remember();
  }

  /** The user waits for the overlay, as a new stroke is drawn already; unless the labels are `urgent`. */
  async reload(urgent = false) {
    const overlay = this.loadOverlay();
    if (!urgent) await overlay;
    await this.#loadLabels();
  }

  #loadLabels = this.#loader(async (key) => {
    const waiting = new Set(this.outbox.waiting.map((edit) => edit.draw?.id));
    const saved = this.stage.strokes.filter((stroke) => !waiting.has(stroke.id));
    const [{ size, shapes, stamp }, photo] = await Promise.all([get(`pictures/${key}/labels`), !this.stage.size && photoOf(key)]);
    if (key !== this.key) return;
    if (photo) this.stage.show(photo, size);
    this.stage.setShapes(shapes, saved);
    this.stamp = stamp;
    $("#stage").dataset.shown = key;
  });

  loadOverlay = this.#loader(async (key) => {
    const response = await answer(fetch(`pictures/${key}/${$("#overlay").value === "model" ? "model" : "guess"}`));
    const image = response.status === 204 ? null : await createImageBitmap(await response.blob());
    if (key !== this.key) return;
    this.stage.setGuess(image);
    dispatchEvent(new Event("overlay"));
  });

  #loader(load) {
    return oneAtATime(async () => {
      const { key } = this;
      const problem = await load(key).catch((error) => error.status && error.message);
      if (key === this.key) this.#problems.set(load, problem);
      this.onChange();
    });
  }
}

async function photoOf(key) {
  const photo = Object.assign(new Image(), { src: `pictures/${key}/photo` });
  // An image does not say why it failed.
  await new Promise((onload, onerror) => Object.assign(photo, { onload, onerror })).catch(async (event) => {
    await answer(fetch(photo.src));
    throw event;
  });
  return photo;
}
