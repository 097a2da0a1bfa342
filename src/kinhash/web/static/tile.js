// One picture in a grid.

import { urlOf } from "./api.js";
import { h, plainKey } from "./dom.js";
import { moment, nameOf } from "./format.js";

export function picture(card, form = "thumbnail") {
  const image = h("img", {
    alt: card.path,
    draggable: false,
    decoding: "async",
    src: urlOf(card, form),
  });
  image.onerror = () => image.classList.add("broken");
  return image;
}

/** A button that its `key` also presses, inside an element that `pressesByKey`. */
export function keyed(selector, key, label, onclick, ...content) {
  const hint = `${label} (${key === " " ? "Space" : key.toUpperCase()})`;
  return h(selector, { onclick, title: hint, "aria-label": label, "data-key": key }, content);
}

export function pressesByKey(element) {
  element.addEventListener("keydown", (event) => {
    const key = plainKey(event);
    const button = [...element.querySelectorAll("[data-key]")].find(
      (one) => one.dataset.key === key,
    );
    if (!button) return;
    event.preventDefault();
    if (!event.repeat) button.click();
  });
  return element;
}

/** `href` searches by it, `enlarge` opens the large view, and `buttons` join that one. */
export function tile(card, { href, enlarge, buttons = [] }) {
  const tools = [...buttons, keyed("button.enlarge", " ", "Large view", enlarge, "⤢")];
  for (const button of tools) button.tabIndex = -1; // their keys reach them
  const caption = [h("span", nameOf(card.path)), "score" in card && h("b", card.score.toFixed(2))];
  return pressesByKey(
    h(
      "div.tile",
      { role: "listitem" },
      h("a", { href, title: card.path, draggable: false }, picture(card)),
      card.time !== null && h("span.moment", `▶ ${moment(card.time)}`),
      h("div.caption", caption),
      h("div.tools", tools),
    ),
  );
}
