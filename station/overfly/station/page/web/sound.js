// Falling tones while the link is lost, and rising ones when it returns: the operator is watching the aircraft.

import { $ } from "./shared/text.js";

const [LOST, BACK] = [[988, 784, 622, 988, 784, 622], [622, 988]]; // hertz
const NOTE = 0.18; // seconds
const REPEAT = 15000; // milliseconds

export class LinkSound {
  #button = $("#sound");
  #audio = new AudioContext();
  #on = localStorage.getItem("sound") !== "off";
  #lost = false;
  #timer;

  constructor() {
    this.#audio.onstatechange = () => this.#show();
    // Browsers keep a page silent until it has been touched.
    for (const kind of ["click", "keydown"]) addEventListener(kind, () => this.#audio.resume());
    this.#button.onclick = () => {
      this.#on = !this.#on || this.#blocked;
      localStorage.setItem("sound", this.#on ? "on" : "off");
      this.#show();
      this.#audio.resume().then(() => this.#play(BACK));
    };
    this.#show();
  }

  /** Call it with each piece of news of a live link. */
  follow(lost) {
    if (lost === this.#lost) return;
    this.#lost = lost;
    clearInterval(this.#timer);
    this.#play(lost ? LOST : BACK);
    if (lost) this.#timer = setInterval(() => this.#play(LOST), REPEAT);
  }

  get #blocked() {
    return this.#audio.state !== "running";
  }

  #show() {
    this.#button.setAttribute("aria-pressed", this.#on && !this.#blocked);
    this.#button.title = !this.#on ? "Sound is off" : this.#blocked ? "Tap to allow sound" : "Sounds when the link is lost";
  }

  #play(notes) {
    if (!this.#on || this.#blocked) return;
    const audio = this.#audio;
    notes.forEach((frequency, index) => {
      const [tone, volume] = [new OscillatorNode(audio, { type: "square", frequency }), new GainNode(audio)];
      const start = audio.currentTime + index * NOTE;
      volume.gain.setValueAtTime(0.25, start).exponentialRampToValueAtTime(0.01, start + NOTE);
      tone.connect(volume).connect(audio.destination);
      tone.start(start);
      tone.stop(start + NOTE);
    });
  }
}
