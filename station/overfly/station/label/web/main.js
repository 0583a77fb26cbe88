// Joins the parts, and follows the server's state, which another tab or labelme may change.

import { Classes } from "./classes.js";
import { Outbox } from "./outbox.js";
import { Results } from "./results.js";
import { get, oneAtATime } from "./server.js";
import { $, count, say } from "./shared/text.js";
import { Sheet } from "./sheet.js";
import { Stage } from "./stage.js";
import { Strip } from "./strip.js";
import { Tools } from "./tools.js";

const POLL = 700; // milliseconds
let state = await get("state");
let [silence, notice, noticeTimer] = ["", "", 0];
let chosenByUser = !!location.hash;

export const stage = new Stage((context) => tools.draw(context));
const strip = new Strip();
const outbox = new Outbox(state.folder, {
  onChange: showStatus,
  onSaved: ({ picture, undo }) => picture === sheet.key && sheet.reload(!!undo),
});
const sheet = new Sheet(stage, outbox, showStatus);
const tools = new Tools(stage, {
  label: () => classes.chosen ?? void (tell("Name a class first, such as grass."), setTimeout(() => $("#new-class").focus())),
  onStroke: (stroke) => {
    if ($("#overlay").value !== "labels") setOverlay("guess");
    sheet.draw(stroke);
  },
  onDraft: () => sheet.remember({ corners: tools.corners }),
});
const classes = new Classes({
  settle,
  onProblem: tell,
  onChoose: () => ["erase", "move"].includes(tools.tool) && tools.choose("brush"),
  onChange: (old, name) => (name && sheet.rename(old, name), tell(""), refresh()),
});
const results = new Results({
  settle,
  onProblem: tell,
  refresh: () => refresh(),
  onMistake: (key) => ((location.hash = key), setOverlay("model"), sheet.loadOverlay()),
});

const refresh = oneAtATime(async () => {
  const { key } = sheet;
  try {
    const fresh = await get(`state?picture=${key}&listed=${state.listed}`);
    const [before, lost] = [state, silence];
    [state, silence] = [{ ...state, ...fresh }, ""];
    show(fresh.pictures);
    if (!key || key !== sheet.key) return;
    const recoloured = `${before.classes}` !== `${state.classes}`;
    const retrained = state.training.model && !before.training.model;
    if (fresh.stamp !== sheet.stamp || recoloured || lost) sheet.reload();
    else if (retrained || before.revision !== state.revision) sheet.loadOverlay();
  } catch (error) {
    silence = error.message;
    showStatus();
  }
});

function show(listed) {
  if (listed) {
    classes.show(state.classes);
    stage.setColours(classes.colours);
    strip.show(state.pictures, [...classes.colours.values()]);
  }
  // Until the user does something, the ranking may yet choose the first picture.
  const best = state.pictures[0]?.key;
  open(chosenByUser ? location.hash.slice(1) || best : state.looking ? (sheet.key ?? best) : best);
  chosenByUser ||= !state.looking && !!sheet.key;
  results.show(state.training, state.action, classes.colours);
  $("#overlay [value=model]").disabled = !state.training.model;
  Object.assign($("#back"), { hidden: !state.back, href: state.back });
  say($("#looking"), state.looking ? `Ranking: ${state.looking.map(count).join(" of ")}` : "Most useful first");
  for (const notes of [$("#notes"), $("#help-notes")]) say(notes, [...state.notes, `Labels are saved in ${state.folder}`].join("\n\n"));
  showStatus();
}

function open(key) {
  if (!/^[\da-f]{16}$/.test(key) || key === sheet.key) return;
  tools.lift();
  history.replaceState(null, "", `#${key}`);
  sheet.open(key);
  tools.draft(sheet.history.corners);
  strip.mark(key);
}

function showStatus() {
  const waiting = outbox.waiting.length;
  const stuck = waiting && (silence || outbox.problem);
  const picture = state.pictures.find(({ key }) => key === sheet.key);
  const drawn = new Set(state.pictures.flatMap((each) => each.classes)).size;
  say($("#saved"), stuck ? `${count(waiting)} not saved` : waiting ? "Saving…" : drawn ? "Saved" : "");
  $("#saved").classList.toggle("unsaved", !!stuck);
  say($("#name"), picture?.name ?? "");
  $("#undo").disabled = !sheet.history.done.length && !sheet.history.corners.length;
  $("#redo").disabled = !sheet.history.undone.length;
  const problem = silence || outbox.problem || notice || sheet.problem;
  const hints = [
    [!state.pictures.length, state.looking ? "Reading the flight…" : "There is no picture to label yet."],
    [!state.classes.length, "Name a class, such as grass, then paint a little of it."],
    [!drawn, `Paint a stroke on some ${classes.chosen}.`],
    [drawn === 1, "Hatched ground is unknown. Add a class for it, and paint that too."],
    [picture?.reason, `Suggested: ${picture?.reason}.`],
  ];
  for (const [element, text] of [[$("#problem"), problem], [$("#hint"), problem ? "" : (hints.find(([due]) => due)?.[1] ?? "")]]) {
    say(element, text);
    element.hidden = !text;
  }
}

function tell(text) {
  notice = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => ((notice = ""), showStatus()), 6000);
  showStatus();
}

async function settle() {
  tools.lift();
  await outbox.send();
  if (outbox.problem) throw new Error(outbox.problem);
}

function setOverlay(value) {
  $("#stage").dataset.overlay = $("#overlay").value = value;
}

const go = (key) => key && (location.hash = key);
const undo = () => (tools.corners.length ? tools.draft(tools.corners.slice(0, -1)) : sheet.undo());
const KEYS = {
  0: () => stage.fit(),
  n: () => go(strip.next),
  pagedown: () => go(strip.beside(1)),
  pageup: () => go(strip.beside(-1)),
  o: () => (setOverlay($("#overlay").value === "none" ? "guess" : "none"), sheet.loadOverlay()),
  "?": () => $("#keys").showModal(),
};
$("#undo").onclick = undo;
$("#redo").onclick = () => sheet.redo();
$("#zoom-in").onclick = () => stage.zoom(2);
$("#zoom-out").onclick = () => stage.zoom(0.5);
$("#fit").onclick = KEYS[0];
$("#next").onclick = KEYS.n;
$("#help").onclick = KEYS["?"];
$("#overlay").onchange = ({ target }) => (setOverlay(target.value), sheet.loadOverlay());
for (const button of document.querySelectorAll("dialog .close")) button.onclick = () => button.closest("dialog").close();
// After a click on a control, the keys go on working on the picture.
addEventListener("click", ({ detail, target }) => {
  if (detail && target.closest("button, #size") && !target.closest("form") && !$("dialog[open]")) $("#pointer").focus();
});
for (const type of ["pointerdown", "keydown", "wheel"]) addEventListener(type, () => (chosenByUser = true), { once: true });

addEventListener(
  "keydown",
  (event) => {
    if ($("dialog[open]") || event.target.matches("#new-class")) return;
    const [key, onControl] = [event.key.toLowerCase(), event.target.matches("button, a, input, select")];
    if ((event.ctrlKey || event.metaKey) && !event.altKey) {
      if (key !== "z" && key !== "y") return;
      (key === "y" || event.shiftKey ? $("#redo") : $("#undo")).click();
    } else if (onControl && /^( |enter|arrow.*)$/.test(key)) return;
    else if (KEYS[key]) KEYS[key]();
    else if (/^[1-9]$/.test(key)) classes.choose(state.classes[key - 1]?.[0]);
    else if (!tools.press(event)) return void (event.target !== $("#pointer") && $("#pointer").onkeydown(event)); // pan or zoom
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
addEventListener("hashchange", () => ((chosenByUser = true), open(location.hash.slice(1))));
addEventListener("beforeunload", (event) => outbox.problem && outbox.waiting.length && event.preventDefault());

setOverlay("guess");
show(true);
setInterval(() => (outbox.send(), refresh()), POLL);
outbox.send();
