// The list of classes: choosing, adding, renaming and removing.

import { ask } from "./server.js";
import { $, fromTemplate, say } from "./shared/text.js";

export class Classes {
  colours = new Map();
  #chosen = sessionStorage.getItem("class");
  #editing = null;

  /** `settle()` saves what is waiting. `onChange(old, name)` follows a change to the list, and is awaited. */
  constructor({ settle, onChoose, onChange, onProblem }) {
    this.onChoose = onChoose;
    $("#add").onsubmit = async (event) => {
      event.preventDefault();
      if (!$("#new-class").value.trim()) return $("#new-class").focus();
      try {
        const name = await ask("classes", { new: $("#new-class").value });
        await onChange();
        $("#new-class").value = "";
        this.choose(name);
        $("#pointer").focus();
      } catch (error) {
        onProblem(error.message);
      }
    };
    const [dialog, field, warning] = [$("#rename"), $("#rename input"), $("#rename .warning")];
    const change = async (wanted) => {
      try {
        await settle();
        const name = await ask("classes", { old: this.#editing, new: wanted });
        await onChange(this.#editing, name);
        if (name) this.choose(name);
        dialog.close();
      } catch (error) {
        say(warning, error.message);
      }
    };
    field.oninput = () => {
      const typed = field.value.trim().toLowerCase();
      const other = [...this.colours.keys()].find((name) => name !== this.#editing && name.toLowerCase() === typed);
      say(warning, other ? `“${this.#editing}” will become part of “${other}” in every picture. That cannot be undone.` : "");
    };
    $("form", dialog).onsubmit = (event) => (event.preventDefault(), change(field.value));
    $("#remove").onclick = () => change(null);
  }

  /** The class to paint with; undefined while there is none. */
  get chosen() {
    return this.colours.has(this.#chosen) ? this.#chosen : [...this.colours.keys()][0];
  }

  choose(name) {
    if (!this.colours.has(name)) return;
    sessionStorage.setItem("class", (this.#chosen = name));
    this.#mark();
    this.onChoose();
  }

  show(classes) {
    if (JSON.stringify(classes) === JSON.stringify([...this.colours])) return;
    this.colours = new Map(classes);
    const rows = classes.map(([name, colour], k) => {
      const row = fromTemplate("#class-row");
      row.style.setProperty("--colour", colour);
      say($(".name", row), name);
      say($("kbd", row), k < 9 ? `${k + 1}` : "");
      Object.assign($(".choose", row), { title: name, onclick: () => this.choose(name) });
      Object.assign($(".edit", row), { ariaLabel: `Rename or remove ${name}`, onclick: () => this.#edit(name) });
      return row;
    });
    $("#classes ul").replaceChildren(...rows);
    this.#mark();
  }

  #mark() {
    for (const button of document.querySelectorAll(".choose")) button.ariaPressed = button.title === this.chosen;
  }

  #edit(name) {
    $("#rename input").value = this.#editing = name;
    say($("#rename .warning"), "");
    $("#rename").showModal();
    $("#rename input").select();
  }
}
