// Joins the parts of the page.

import { ClassChips } from "./class_chips.js";
import { abandonExports, describeExports, offerExports } from "./exports.js";
import { Feed } from "./feed.js";
import { FrameView } from "./frame_view.js";
import { FlightMap } from "./map.js";
import { showNotices } from "./notices.js";
import { Player } from "./player.js";
import { $, say } from "./shared/text.js";
import { LinkSound } from "./sound.js";
import { showHealth, showLink, showStationGone } from "./status.js";
import { Store } from "./store.js";
import { Teach } from "./teach.js";
import { ZoneCard } from "./zone_card.js";
import { ZoneList } from "./zone_list.js";

const CURRENT = 5; // seconds for which a position counts as the aircraft's own
let fresh = false; // the next update is a connection's first
let flying = false; // by the last that was heard

export const store = new Store();
export const map = new FlightMap(store, (zone, place, cell) => {
  if (zone) list.reveal(zone);
  choose(zone, place, cell);
});
const list = new ZoneList(store, (zone) => {
  choose(zone);
  map.visit(zone);
});
const chips = new ClassChips(store, (filter) => {
  filter();
  map.change("all");
  chips.show();
  list.sort();
});
const player = new Player((playing) => playing || feed.ask());
const frame = new FrameView(() => feed.ask());
const card = new ZoneCard(store, player, {
  onClose: () => choose(null),
  onJump(photo) {
    if (player.live) frame.recall(photo.frame);
    else player.goTo(photo.time);
    if (player.live || !$("#frame").offsetWidth) frame.enlarge();
  },
});
const teach = new Teach({ shown: () => frame.middle, zone: () => card.place, onClose: () => choose(null) });
const sound = new LinkSound();
const feed = new Feed({
  question: () => ({ time: player.time, overlay: frame.overlay, frame: frame.earlier }),
  onSetting(setting) {
    fresh = true;
    say($("#name"), setting.name);
    map.setBackgrounds(setting);
    player.load(setting);
    player.mark(null);
    teach.offer(setting.teaching);
    $("#sound").hidden = !player.live;
  },
  onUpdate,
  onGone(seconds) {
    showStationGone(seconds);
    if (flying) sound.follow(true);
    abandonExports();
    map.change([], false);
  },
});

function choose(zone, place, cell) {
  store.chosen = zone?.id ?? null;
  store.pinned = teach.choose(place, !zone && cell);
  map.change("all");
  list.showRows();
  card.show();
}

function onUpdate(update) {
  if (update.failure) return showNotices([update.failure]);
  if (fresh) store.forget();
  const { site } = store;
  const touched = store.apply(update);
  const { link, ages } = update;
  const current = ["live", "recorded"].includes(link) && Math.min(ages.status ?? 0, ages.frame ?? Infinity) < CURRENT;
  map.change(fresh ? "all" : touched, current);
  if (store.site !== site) {
    map.showAll();
    list.sort();
    frame.recall(null);
    choose(null);
  }
  if (update.map || touched.length) {
    list.update();
    chips.show();
  } else if (update.thumbnails) list.showRows();
  if (update.marks) player.mark(update.marks);
  fresh = false;
  flying = player.live && ["live", "late", "lost"].includes(link);
  sound.follow(flying && link === "lost");
  card.show();
  frame.show(update);
  showLink(update, !player.live);
  showNotices(update.problems);
  showHealth(update);
  describeExports(update, player);
  say($("#saving"), !player.live ? "" : update.saving ? `Saving in ${update.saving}` : "Not saving");
  const blank = !store.patches.size && !store.aircraft && link !== "refused";
  say($("#empty"), !blank ? "" : link === "waiting" ? "Waiting for the aircraft" : "No frame has been located yet");
}

for (const tab of $("#tabs").children) {
  tab.onclick = () => {
    $("aside").dataset.tab = tab.value;
    for (const other of $("#tabs").children) other.setAttribute("aria-pressed", other === tab);
  };
}
document.onkeydown = ({ key }) => {
  if (key !== "Escape") return;
  if ($("#export").open) $("#export").open = false;
  else if (frame.large) frame.shrink();
  else choose(null);
};
offerExports(player);
