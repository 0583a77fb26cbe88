// The button that trains, and what comes of it: progress, scores, mistakes, the map and the report.

import { ask } from "./server.js";
import { $, fromTemplate, say } from "./shared/text.js";

const percent = (share) => (share === undefined ? "–" : `${Math.round(Math.min(share * 100, share < 1 ? 99 : 100))}%`);

export class Results {
  #shown = "";

  /** `settle()` saves what is waiting, `refresh()` asks for the state, and `onMistake` gets a picture's key. */
  constructor({ settle, refresh, onMistake, onProblem }) {
    this.onMistake = onMistake;
    const open = () => (this.#tab("summary"), $("#results").showModal());
    $("#train").onclick = async () => {
      try {
        await settle();
        let objection = null;
        while ((objection = await ask("train", { accepted: objection }))) if (!confirm(objection)) return;
        await refresh();
        open();
      } catch (error) {
        onProblem(error.message);
      }
    };
    $("#show-results").onclick = open;
    $("#stop").onclick = () => ask("stop").then(refresh, (error) => say($("#failure"), error.message));
    for (const button of document.querySelectorAll("[data-tab]")) button.onclick = () => this.#tab(button.dataset.tab);
  }

  show({ step, ...outcome }, action, colours) {
    say($("#train"), step ? "Training…" : action);
    $("#show-results").hidden = !outcome.number || !!step;
    $("#running").hidden = !step;
    $("#waiting").hidden = !step || !!outcome.scores;
    if (step) {
      say($("#running span"), step[0]);
      Object.assign($("#running progress"), { max: step[2] || 1, value: step[1] });
    }
    if (this.#shown === (this.#shown = JSON.stringify(outcome))) return;
    const { number, error, scores, lines, map, report } = outcome;
    say($("#failure"), error ?? "");
    const item = (line) => Object.assign(document.createElement("li"), { textContent: line, className: line.startsWith(" ") ? "part" : "" });
    $("#lines").replaceChildren(...[...lines, ...(scores?.notes ?? [])].map(item));
    $("#map").hidden = !map;
    say($("[data-tab=summary]"), map ? "Map and scores" : "Scores");
    if (map) $("#map img").src = `map.png?${number}.${lines.length}`;
    Object.assign($("[data-tab=report]"), { disabled: !report, value: `report?${number}` });
    $("#scores").hidden = !scores;
    if (scores) this.#scores(scores, colours);
  }

  #scores({ held_out, mean_recall, classes, recall, iou, worst }, colours) {
    say($("#scores h2"), `Mean recall ${percent(mean_recall)}${held_out ? "" : " on its own labels"}`);
    const basis = held_out
      ? "Measured on labelled ground that was kept out of a trial training."
      : "Too little is labelled to hold any out, so expect less elsewhere. Label each class in more pictures.";
    say($("#scores small"), basis);
    const rows = classes.map((name) => {
      const row = fromTemplate("#score-row");
      row.style.setProperty("--colour", colours.get(name) ?? "#888");
      say($(".name", row), name);
      [recall, iou].forEach((shares, k) => say(row.cells[k + 1], percent(Object.hasOwn(shares, name) ? shares[name] : undefined)));
      return row;
    });
    $("#scores tbody").replaceChildren(...rows);
    const mistakes = worst.map(({ key, image, error, truth, answer }) => {
      const row = fromTemplate("#mistake-row");
      $("img", row).src = `pictures/${key}/thumbnail`;
      say($(".name", row), image);
      say($("small", row), `${error < 0.01 ? "Under 1%" : percent(error)} of its labels, mostly ${truth} taken for ${answer ?? "unknown"}`);
      $("button", row).onclick = () => ($("#results").close(), this.onMistake(key));
      return row;
    });
    say($("#mistakes-title"), mistakes.length ? "Mistakes" : "No mistakes on that ground");
    $("#mistakes").replaceChildren(...mistakes);
  }

  #tab(name) {
    for (const button of document.querySelectorAll("[data-tab]")) {
      $(`#${button.dataset.tab}`).hidden = button.dataset.tab !== name;
      button.ariaPressed = button.dataset.tab === name;
    }
    if (name === "report") $("#report").src = $("[data-tab=report]").value;
  }
}
