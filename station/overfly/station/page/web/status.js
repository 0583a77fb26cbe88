// The state of the link, the aircraft's health and the latest frame.

import { $, age, say } from "./shared/text.js";

const OLD = 5; // seconds at which a frame's age is flagged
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
  const { link, state, ages, catchingUp, utc } = update;
  const newest = `data ${age(ages.frame ?? ages.status ?? 0)} old`;
  const heard = age(Math.min(ages.status ?? 0, ages.frame ?? Infinity));
  if (link === "lost" && recorded) {
    announce("lost", "Gap", newest, true, `Nothing had been recorded for ${heard}.`);
  } else if (link === "lost") {
    const text = `Nothing for ${heard}. This is the last that came; the map fills in when the link returns.`;
    announce("lost", "Link lost", newest, true, text);
  } else if (link === "refused") {
    announce("late", WORDS.refused, "");
  } else if (link === "late") {
    announce("late", "Delayed", newest);
  } else if (link === "live" && state === "stalled") {
    announce("late", "Camera stalled", newest, true, "The link is up, but no frames are coming.");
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

export function showProblems(problems) {
  const list = $("#problems");
  while (list.children.length > problems.length) list.lastChild.remove();
  problems.forEach((text, index) => say(list.children[index] ?? list.appendChild(document.createElement("li")), text));
}

export function showHealth(readings) {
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

export function showFrame({ picture, ages }) {
  const image = $("#picture");
  if (picture !== undefined) {
    image.hidden = !picture;
    $("#no-picture").hidden = Boolean(picture);
    if (picture) image.src = `data:image/jpeg;base64,${picture.jpeg}`;
    image.dataset.frame = picture?.frame;
  }
  say($("#caption"), image.hidden ? "" : `Frame ${image.dataset.frame}, ${age(ages.picture)} old`);
  $("#caption").classList.toggle("poor", ages.picture > OLD);
}
