// The state of the link, and the aircraft's model and health.

import { $, age, say } from "./shared/text.js";

const WORDS = { waiting: "Waiting", refused: "Cannot connect", live: "Live", ended: "Ended", recorded: "Playback" };

function announce(look, word, detail, alarm, text) {
  document.body.dataset.link = look;
  document.title = alarm ? `${word.toUpperCase()} · Overfly` : "Overfly";
  say($("#link-state"), word);
  say($("#link-age"), detail);
  $("#alarm").hidden = !alarm;
  say($("#alarm-title"), alarm ? word : "");
  say($("#alarm-text"), text ?? "");
}

export function showLink(update, recorded) {
  const { link, state, ages, delay, catchingUp, utc } = update;
  const heard = age(Math.min(ages.status ?? 0, ages.frame ?? Infinity));
  const newest = `data ${heard} old`;
  if (link === "lost" && recorded) {
    announce("lost", "Gap", newest, true, `Nothing had been recorded for ${heard}.`);
  } else if (link === "lost") {
    const text = `Nothing for ${heard}. The map fills in when the link returns.`;
    announce("lost", "Link lost", newest, true, text);
  } else if (link === "refused") {
    announce("late", WORDS.refused, "");
  } else if (["live", "late"].includes(link) && state === "stalled") {
    announce("late", "Camera stalled", newest, true, "The link is up, but no frames are coming.");
  } else if (link === "late") {
    announce("late", "Delayed", `data up to ${age(delay)} old`);
  } else if (link === "live") {
    announce("live", state === "starting" ? "Starting" : WORDS.live, catchingUp ? `catching up, ${newest}` : newest);
  } else if (link === "recorded") {
    const date = utc ? new Date(utc * 1000).toJSON() : null;
    announce(link, WORDS[link], date ? `${date.slice(0, 19).replace("T", " ")} UTC` : "");
  } else {
    announce(link, WORDS[link], link === "ended" ? newest : "");
  }
}

export function showStationGone(seconds) {
  const text = `No answer for ${age(seconds)}. What you see is old. Is "overfly station" still running?`;
  announce("lost", "Station not answering", "", true, text);
}

export function showHealth({ model, readings }) {
  $("#model").hidden = !model;
  say($("#model strong"), model?.[0] ?? "");
  say($("#model :last-child"), model?.[1] ?? "");
  const list = $("#health");
  while (list.children.length > readings.length) list.lastChild.remove();
  readings.forEach(([label, value, poor], index) => {
    const item = list.children[index] ?? list.appendChild(document.createElement("div"));
    if (!item.children.length) item.append(document.createElement("dt"), document.createElement("dd"));
    say(item.firstChild, label);
    say(item.lastChild, value);
    item.classList.toggle("poor", poor);
  });
}

