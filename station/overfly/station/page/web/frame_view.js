// The camera's frame: the latest, or in flight an earlier one that the user has asked for.

import { $, age, say } from "./shared/text.js";

const OLD = 5; // seconds at which a frame's age is flagged

export class FrameView {
  overlay = true;
  earlier = null; // the number of the frame asked for
  middle = null; // the longitude and latitude of that one
  #title = "";

  /** `onChange` is called when another picture is wanted. */
  constructor(onChange) {
    this.onChange = onChange;
    $("#overlay").onclick = ({ target }) => {
      target.setAttribute("aria-pressed", (this.overlay = !this.overlay));
      onChange();
    };
    $("#latest").onclick = () => this.recall(null);
    $("#picture").onclick = () => (this.large ? this.shrink() : this.enlarge());
    $("#frame .close").onclick = () => this.shrink();
  }

  get large() {
    return $("#frame").classList.contains("large");
  }

  enlarge() {
    $("#frame").classList.add("large");
  }

  /** An earlier frame is not left beside the live map, where it would pass for the latest. */
  shrink() {
    $("#frame").classList.remove("large");
    this.recall(null);
  }

  recall(frame) {
    this.earlier = frame;
    this.onChange();
  }

  show({ picture, noPicture, earlier, middle, ages }) {
    this.middle = middle;
    const image = $("#picture");
    if (picture !== undefined) {
      image.hidden = !picture;
      $("#no-picture").hidden = Boolean(picture);
      if (picture) image.src = `data:image/jpeg;base64,${picture.jpeg}`;
      this.#title = picture && (picture.name ?? `Frame ${picture.frame}`);
    }
    $("#latest").hidden = !earlier;
    say($("#no-picture"), noPicture);
    say($("#caption"), image.hidden ? "" : `${this.#title}, ${earlier ? "from earlier" : `${age(ages.picture)} old`}`);
    $("#caption").classList.toggle("poor", earlier || ages.picture > OLD);
  }
}
