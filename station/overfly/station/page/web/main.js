// Joins the parts of the page.

import { describeExports, offerExports } from "./exports.js";
import { Feed } from "./feed.js";
import { FlightMap } from "./map.js";
import { Player } from "./player.js";
import { showFrame, showHealth, showLink, showProblems, showStationGone } from "./status.js";
import { Store } from "./store.js";
import { $, say } from "./shared/text.js";
import { ZoneList } from "./zone_list.js";

const CURRENT = 5; // seconds for which a position counts as the aircraft's own
let setting = null;
let overlay = true;
let fresh = false; // the next update is a connection's first

export const store = new Store();
export const map = new FlightMap(store, (zone) => {
  if (zone) list.reveal(zone);
  choose(zone);
});
const list = new ZoneList(store, {
  onChoose(zone) {
    choose(zone);
    if (zone) map.visit(zone);
  },
  onFilter(name) {
    if (!store.hidden.delete(name)) store.hidden.add(name);
    map.change("all");
    list.sort();
  },
});
const player = new Player((playing) => playing || feed.ask());
const feed = new Feed({
  question: () => ({ time: player.time, overlay }),
  onSetting(received) {
    [setting, fresh] = [received, true];
    say($("#name"), setting.name);
    map.setBackgrounds(setting);
    player.load(setting.duration);
  },
  onUpdate,
  onGone(seconds) {
    showStationGone(seconds);
    map.change([], false);
  },
});

function choose(zone) {
  store.chosen = zone?.id ?? null;
  map.change("all");
  list.showRows();
}

function onUpdate(update) {
  if (update.failure) return showProblems([update.failure]);
  if (fresh) store.forget();
  const touched = store.apply(update);
  const { link, ages } = update;
  const current = ["live", "recorded"].includes(link) && Math.min(ages.status ?? 0, ages.frame ?? Infinity) < CURRENT;
  map.change(fresh ? "all" : touched, current);
  if (update.map || touched.length) list.sort();
  else if (update.thumbnails) list.showRows();
  fresh = false;
  showLink(update, setting.duration !== null);
  showProblems(update.problems);
  showHealth(update.readings);
  showFrame(update);
  describeExports(update, player);
  const saving = update.saving ? `Saving in ${update.saving}` : "Not saving";
  say($("#saving"), setting.duration === null ? saving : "");
  const blank = !store.patches.size && !store.aircraft && link !== "refused";
  say($("#empty"), !blank ? "" : link === "waiting" ? "Waiting for the aircraft" : "No frame has been located yet");
}

$("#overlay").onclick = ({ target }) => {
  target.setAttribute("aria-pressed", (overlay = !overlay));
  feed.ask();
};
$("#picture").onclick = () => $("#frame").classList.toggle("large");
document.onkeydown = ({ key }) => {
  if (key !== "Escape") return;
  $("#frame").classList.remove("large");
  $("#export").open = false;
  choose(null);
};
offerExports(player);
