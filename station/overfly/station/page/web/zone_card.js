// The chosen zone's card, and the facts that it shares with a row of the list.

import { $, area, copy, count, say } from "./shared/text.js";

const ASK_AGAIN = 2000; // milliseconds between questions about a zone's photos

/** Fills in a row or the card. A zone that has left the map is struck out. */
export function describeZone(element, store, zone, { name, separator }) {
  const place = [zone.latitude.toFixed(6), zone.longitude.toFixed(6)];
  const [image, frame, button] = [$("img", element), store.thumbnails.get(zone.id), $(".place", element)];
  element.style.setProperty("--colour", store.colour(zone.class));
  element.classList.toggle("gone", !store.zones.has(zone.id));
  say($(".name", element), name);
  $(".name", element).title = zone.class;
  say($(".id", element), `#${zone.id}`);
  say($(".facts", element), `${area(zone.area_m2)} · confidence ${zone.confidence.toFixed(2)}`);
  say(button, place.join(separator));
  button.onclick = async () => {
    await copy(place.join(", "));
    button.classList.add("copied");
    setTimeout(() => button.classList.remove("copied"), 1500);
  };
  const source = `thumbnails/${zone.id}?frame=${frame}&site=${store.site}`;
  image.hidden = frame === undefined;
  if (!image.hidden && image.getAttribute("src") !== source) image.src = source;
}

export class ZoneCard {
  #card = $("#chosen");
  #buttons = [...this.#card.querySelectorAll(".photos button:not(.teach)")];
  #zone = null; // as last seen
  #asked = -Infinity;

  /** `onJump` is given a photo: its `name`, its `frame`, and in a recording its `time`. */
  constructor(store, player, { onClose, onJump }) {
    Object.assign(this, { store, player, onJump });
    $(".close", this.#card).onclick = onClose;
  }

  /** The zone's longitude and latitude, as last seen. */
  get place() {
    return [this.#zone.longitude, this.#zone.latitude];
  }

  show() {
    const { store, player } = this;
    const [another, present] = [this.#zone?.id !== store.chosen, store.zones.get(store.chosen)];
    const zone = (this.#zone = present ?? (another ? null : this.#zone));
    this.#card.hidden = !zone;
    if (!zone) return;
    describeZone(this.#card, store, zone, { name: zone.class, separator: ", " });
    const seen = `Seen in ${count(zone.sightings)} frame${zone.sightings === 1 ? "" : "s"}, placed to ±${zone.uncertainty_m} m`;
    const gone = player.live ? "No longer on the map: merged into another zone, or proved wrong" : "Not on the map at this time";
    say($(".quality", this.#card), present ? seen : gone);
    if (another) this.#showPhotos([]);
    // In a recording they stay as first found, so that a jump to one does not change the other.
    const due = (player.live || this.#buttons[0].hidden) && performance.now() > this.#asked + ASK_AGAIN;
    if (present && (another || due)) this.#ask(zone.id);
  }

  async #ask(id) {
    this.#asked = performance.now();
    // If the station has gone, the header says so.
    const response = await fetch(`photos/${id}?time=${this.player.time}`).catch(() => null);
    const photos = response?.ok && (await response.json());
    if (photos && id === this.#zone?.id) this.#showPhotos(photos);
  }

  #showPhotos(photos) {
    this.#buttons.forEach((button, index) => {
      const photo = photos[index];
      button.hidden = !photo;
      if (!photo) return;
      say($("bdi", button), photo.name ?? `Frame ${photo.frame}`);
      button.disabled = !photo.viewable;
      button.title = photo.viewable ? "Show it" : "The station holds no picture of it";
      button.onclick = () => this.onJump(photo);
    });
  }
}
