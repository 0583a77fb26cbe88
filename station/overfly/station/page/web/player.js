// The time slider of a recording. It opens at the end, where the map is whole.

import { $, clock, say } from "./shared/text.js";

const STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }; // seconds

export class Player {
  duration = null; // null while live
  time = 0;
  #frame = null;

  constructor(onSeek) {
    this.onSeek = onSeek;
    $("#slider").oninput = ({ target }) => this.#seek(target.valueAsNumber);
    $("#slider").onkeydown = (event) => {
      if (!STEPS[event.key]) return;
      event.preventDefault();
      this.#seek(this.time + STEPS[event.key]);
    };
    $("#play").onclick = () => (this.#frame ? this.#pause() : this.#play());
  }

  load(duration) {
    $("#player").hidden = duration === null;
    if (duration === this.duration) return;
    this.duration = $("#slider").max = duration;
    this.#seek(duration);
  }

  #seek(time) {
    this.time = $("#slider").value = Math.min(Math.max(time, 0), this.duration);
    $("#slider").setAttribute("aria-valuetext", clock(this.time));
    say($("#clock"), `${clock(this.time)} / ${clock(this.duration)}`);
    this.onSeek(Boolean(this.#frame));
  }

  #play() {
    if (this.time >= this.duration - 1e-3) this.#seek(0);
    say($("#play"), "Pause");
    let last = null;
    const step = (now) => {
      this.#frame = requestAnimationFrame(step);
      this.#seek(this.time + (Math.min(now - (last ?? now), 1000) / 1000) * $("#speed").value);
      last = now;
      if (this.time >= this.duration) this.#pause();
    };
    this.#frame = requestAnimationFrame(step);
  }

  #pause() {
    cancelAnimationFrame(this.#frame);
    this.#frame = null;
    say($("#play"), "Play");
  }
}
