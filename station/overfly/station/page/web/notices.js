// Problems and news, over the map. One that is dismissed stays away until it has ended and come again.

import { $, fromTemplate, say } from "./shared/text.js";

let current = [];
let dismissed = new Set();

// A count or an age in it does not make it another notice. Digits within a name do.
const kindOf = (text) => text.replace(/(?<![\w-])\d[\d,.]*(?!\w)/g, "");

export function showNotices(notices) {
  current = notices;
  dismissed = new Set(notices.map(kindOf).filter((kind) => dismissed.has(kind)));
  const [list, shown] = [$("#problems"), notices.filter((text) => !dismissed.has(kindOf(text)))];
  while (list.children.length > shown.length) list.lastChild.remove();
  shown.forEach((text, index) => {
    const item = list.children[index] ?? list.appendChild(fromTemplate("#notice"));
    say($("span", item), text);
    $("button", item).onclick = () => {
      dismissed.add(kindOf(text));
      showNotices(current);
    };
  });
  $("#dismissed").hidden = !dismissed.size;
  say($("#dismissed"), `${dismissed.size} notice${dismissed.size === 1 ? "" : "s"}`);
}

$("#dismissed").onclick = () => {
  dismissed.clear();
  showNotices(current);
};
