// The large view.

import { currentAddress, linkTo } from "./address.js";
import { get, urlOf } from "./api.js";
import { fill, h, plainKey, withCode } from "./dom.js";
import { factsOf } from "./format.js";
import { picture } from "./tile.js";

/** Show `cardAt(index)`, and its neighbours by the arrows. `onMove` hears of each step. */
export function enlarge(cardAt, index, onMove = () => {}) {
  const stage = h("div.stage");
  const about = h("div.about");
  const similar = h("a.button.primary", { onclick: () => dialog.close() }, "Find similar");
  const previous = h("button", { onclick: () => show(index - 1), "aria-label": "Previous" }, "←");
  const next = h("button", { onclick: () => show(index + 1), "aria-label": "Next" }, "→");
  const close = h("button", { onclick: () => dialog.close(), autofocus: true }, "Close");
  const footer = h("footer", about, h("div.row", previous, next, similar, close));
  const dialog = h("dialog.viewer", { "aria-label": "Large view" }, stage, footer);
  const start = index;

  function show(wanted) {
    const card = wanted >= 0 && cardAt(wanted);
    if (!card) return;
    index = wanted;
    const note = h("span.muted");
    fill(stage, card.time === null ? still(card, note) : video(card, note));
    fill(about, h("strong", card.path), h("span.muted", factsOf(card)), note);
    similar.href = linkTo("search", { like: card.id, under: currentAddress().terms.get("under") });
  }

  dialog.onkeydown = (event) => {
    const stride = { ArrowLeft: -1, ArrowRight: 1 }[plainKey(event)];
    if (stride && event.target.tagName !== "VIDEO") show(index + stride);
  };
  dialog.onclose = () => {
    dialog.remove();
    if (index !== start) onMove(index);
  };
  show(index);
  document.body.append(dialog);
  dialog.showModal();
}

/** The thumbnail is at hand, so it stands in until the large picture has come. */
export function sharpening(card, onError = null) {
  const [small, large] = [picture(card), picture(card, "large")];
  large.onload = () => small.replaceWith(large);
  large.onerror = onError;
  return small;
}

function still(card, note) {
  return sharpening(card, () =>
    fill(note, withCode("The file has changed or gone. Run `kinhash index`.")),
  );
}

/** The frame is shown first, and stays where the video cannot be played. */
function video(card, note) {
  const frame = h("div", still(card, note));
  const player = h("video", { controls: true, playsInline: true });
  const giveUp = () => fill(note, "This browser cannot play the file, so this is the frame.");
  player.onerror = giveUp;
  // With no width, it could play only the sound.
  player.onloadedmetadata = () => (player.videoWidth ? frame.replaceWith(player) : giveUp());
  get(`items/${card.id}/type`).then(
    (type) => (type ? (player.src = `${urlOf(card, "file")}#t=${card.time}`) : giveUp()),
    (error) => fill(note, withCode(error.message)),
  );
  return frame;
}
