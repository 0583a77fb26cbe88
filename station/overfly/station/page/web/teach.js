// Fetches a frame from the aircraft at full size, and opens it in the editor.

import { post } from "./shared/post.js";
import { $, say } from "./shared/text.js";
import { UNRECOGNISED } from "./store.js";

const POLL = 250; // milliseconds

async function ask(verb, body) {
  const response = await post(`teach/${verb}`, body);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export class Teach {
  #tapped = null; // longitude and latitude, unless the choice was made in the list
  #dialog = $("#fetching");
  #turn = 0; // counts the fetches, so that one that was called off goes no further

  /** `shown()` gives the place that the frame in view is of, or null for the latest; `zone()` the chosen one's. */
  constructor({ shown, zone, onClose }) {
    $("#teach-frame").onclick = () => this.#fetch(shown());
    $("#teach-zone").onclick = () => this.#fetch(this.#tapped ?? zone());
    $("#teach-place").onclick = () => this.#fetch(this.#tapped);
    $("#ground .close").onclick = onClose;
    $("button", this.#dialog).onclick = () => this.#dialog.close();
  }

  offer(teaching) {
    document.body.classList.toggle("teaching", (this.offered = teaching));
  }

  /** Given the value of a `cell` in no zone, shows a card for that ground, and returns the place to mark. */
  choose(place, cell) {
    this.#tapped = place;
    $("#ground").hidden = !(this.offered && cell);
    say($("#ground h2"), cell === UNRECOGNISED ? "Not recognised" : "No zone here");
    return $("#ground").hidden ? null : place;
  }

  async #fetch(place) {
    const [dialog, turn] = [this.#dialog, ++this.#turn];
    const wanted = () => dialog.open && turn === this.#turn;
    this.#show({ text: "Asking the aircraft" });
    dialog.show();
    try {
      const number = await ask("fetch", { place });
      while (wanted()) {
        const state = await ask("follow", number);
        if (state.key && wanted()) return dialog.close(), location.assign(`label/#${state.key}`);
        this.#show(state);
        await new Promise((resolve) => setTimeout(resolve, POLL));
      }
      await ask("cancel", number);
    } catch (error) {
      if (wanted()) this.#show({ text: error.message, failed: true });
    }
  }

  #show({ text = "", share, failed = false }) {
    const bar = $("progress", this.#dialog);
    say($("h2", this.#dialog), failed ? "No frame" : "Fetching the frame");
    say($("p", this.#dialog), text);
    say($("button", this.#dialog), failed ? "Close" : "Cancel");
    bar.hidden = failed;
    if (share) bar.value = share;
    else bar.removeAttribute("value");
  }
}
