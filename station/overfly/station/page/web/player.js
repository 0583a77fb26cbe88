// The time slider of a recording. It opens at the end, where the map is whole, or where this tab last was.

import { $, clock, say } from "./shared/text.js";
import { clamp } from "./shared/viewport.js";

const STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }; // seconds
const FRAME_KEYS = { ",": -1, ".": 1 };

export class Player {
  duration = null; // null while live
  time = 0;
  #key = null; // under which the time is kept for a reload
  #frames = [];
  #animation = null;

  constructor(onSeek) {
    this.onSeek = onSeek;
    $("#slider").oninput = ({ target }) => this.#seek(target.valueAsNumber);
    $("#slider").onkeydown = (event) => {
      if (!STEPS[event.key]) return;
      event.preventDefault();
      this.#seek(this.time + STEPS[event.key]);
    };
    addEventListener("keydown", ({ key }) => FRAME_KEYS[key] && !this.live && this.#step(FRAME_KEYS[key]));
    $("#back").onclick = () => this.#step(-1);
    $("#forward").onclick = () => this.#step(1);
    $("#play").onclick = () => (this.#animation ? this.#pause() : this.#play());
  }

  get live() {
    return this.duration === null;
  }

  load({ name, duration }) {
    const key = JSON.stringify([name, duration]);
    if (key === this.#key) return;
    [this.#key, this.duration] = [key, duration];
    $("#player").hidden = this.live;
    $("#slider").max = duration;
    this.goTo(Number(sessionStorage.getItem(key) ?? duration));
  }

  goTo(time) {
    this.#pause();
    this.#seek(time);
  }

  /** Takes the recording's marks, or null while they are not known. */
  mark(marks) {
    const { frames = [], gaps = [], models = [], cut } = marks ?? {};
    const make = (className, title, start, end = start) => {
      const mark = Object.assign(document.createElement("i"), { className, title });
      const [left, width] = [start, end - start].map((seconds) => `${(100 * seconds) / this.duration}%`);
      Object.assign(mark.style, { left, width });
      return mark;
    };
    this.#frames = frames;
    $("#marks").replaceChildren(
      ...gaps.map(([start, end]) => make("gap", `Nothing from ${clock(start)} to ${clock(end)}`, start, end)),
      ...models.map((time) => make("model", `Another model from ${clock(time)}`, time)),
      ...(cut ? [make("gap", "Cut short", this.duration)] : []),
    );
  }

  /** To the frame after or before the one that is showing; where there is none, by a second. */
  #step(direction) {
    const showing = this.#frames.findLastIndex((time) => time <= this.time);
    this.goTo(this.#frames[showing + direction] ?? this.time + direction);
  }

  #seek(time) {
    this.time = $("#slider").value = clamp(time, 0, this.duration);
    sessionStorage.setItem(this.#key, this.time);
    $("#slider").setAttribute("aria-valuetext", clock(this.time));
    say($("#clock"), `${clock(this.time)} / ${clock(this.duration)}`);
    this.onSeek(Boolean(this.#animation));
  }

  #play() {
    if (this.time >= this.duration - 1e-3) this.#seek(0);
    say($("#play"), "Pause");
    let last = null;
    const step = (now) => {
      this.#animation = requestAnimationFrame(step);
      this.#seek(this.time + (Math.min(now - (last ?? now), 1000) / 1000) * $("#speed").value);
      last = now;
      if (this.time >= this.duration) this.#pause();
    };
    this.#animation = requestAnimationFrame(step);
  }

  #pause() {
    cancelAnimationFrame(this.#animation);
    this.#animation = null;
    say($("#play"), "Play");
  }
}
