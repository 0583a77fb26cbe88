// The export menu. Files are fetched first, so that a refusal is shown and not saved as one.

import { $, clock, say } from "./shared/text.js";

export function offerExports(player) {
  const [menu, result] = [$("#export"), $("#export-result")];
  for (const button of menu.querySelectorAll("button")) {
    button.onclick = async () => {
      const { suffix } = button.dataset;
      say(result, "Preparing…");
      try {
        const response = await fetch(`export/${suffix}?time=${player.time}`);
        if (!response.ok) return say(result, await response.text());
        const href = URL.createObjectURL(await response.blob());
        Object.assign(document.createElement("a"), { href, download: `zones.${suffix}` }).click();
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

export function describeExports({ catchingUp }, { time, duration }) {
  const live = catchingUp ? "The map so far: some has yet to arrive" : "The map as it stands";
  say($("#export-note"), duration === null ? live : `The map at ${clock(time)} of ${clock(duration)}`);
}
