// The export menu. Files are fetched first, so that a refusal is shown and not saved as one.

import { $, clock, say } from "./shared/text.js";

let request = null;

export function offerExports(player) {
  const [menu, result] = [$("#export"), $("#export-result")];
  for (const button of menu.querySelectorAll("button")) {
    button.onclick = async () => {
      say(result, "Preparing…");
      try {
        request ??= new AbortController();
        const response = await fetch(`export/${button.dataset.suffix}?time=${player.time}`, { signal: request.signal });
        if (!response.ok) return say(result, await response.text());
        const download = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
        const href = URL.createObjectURL(await response.blob());
        Object.assign(document.createElement("a"), { href, download }).click();
        setTimeout(() => URL.revokeObjectURL(href), 60000);
        menu.open = false;
      } catch {
        say(result, "The station is not answering.");
      }
    };
  }
  menu.ontoggle = () => menu.open || say(result, "");
  document.addEventListener("pointerdown", ({ target }) => (menu.open &&= menu.contains(target)));
}

/** A large export may take long, so it is given up only when the station falls silent altogether. */
export function abandonExports() {
  request?.abort();
  request = null;
}

export function describeExports({ catchingUp }, { time, duration }) {
  const live = catchingUp ? "The map so far: some has yet to arrive" : "The map as it stands";
  say($("#export-note"), duration === null ? live : `The map at ${clock(time)} of ${clock(duration)}`);
}
