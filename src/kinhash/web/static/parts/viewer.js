// The large view.

import { h, withCode } from "../core/dom.js";
import { useKeys } from "../core/hand.js";
import { closeLarge, go, linkWith } from "../core/history.js";
import { useReply } from "../core/reply.js";
import { uploadUrl, urlOf } from "../core/server.js";
import { state } from "../core/state.js";
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { Boxed, boxIn } from "./boxes.js";
import { Messages } from "./notices.js";
import { About, keyOf, Sharpening, searchLink } from "./pictures.js";
import { searchByFrame } from "./uploads.js";

/** @import { Card } from "../types.js" */
/** @import { ComponentChildren } from "../vendor/preact.js" */
/** @import { Cursor } from "./cursor.js" */

export const UPLOAD = "upload"; // what the history calls an enlarged upload
const DRAG_HINT = "Drag a box to search for that part.";

/**
 * Shows the cursor's picture while the history says that its list is enlarged.
 * @param {{ cursor: Cursor }} properties
 */
export function Viewer({ cursor }) {
  return state.visit.large === cursor.name ? h(Dialog, { cursor }) : null;
}

/**
 * Shows an upload, while the history says that it is enlarged.
 * @param {{ upload: string, name: string }} properties
 */
export function UploadViewer({ upload, name }) {
  if (state.visit.large !== UPLOAD) return null;
  const find = (/** @type {string} */ box) => go(linkWith({ box, text: "", unlike_text: "" }));
  const onDragged = state.status?.has_parts ? find : undefined;
  const picture = h("img", { src: uploadUrl(upload, "large"), alt: name });
  return h(
    Modal,
    {},
    h("div.stage", h(Boxed, { box: boxIn(state.visit.terms), onDragged }, picture)),
    h("div.about", h("strong", name), onDragged && h("span.muted", DRAG_HINT)),
    h("div.row.controls", h("button", { onClick: closeLarge, autofocus: true }, "Close")),
  );
}

/** @param {{ children?: ComponentChildren }} properties */
function Modal({ children }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close(); // which gives the focus back
  }, []);
  const onClose = () => dialog.current?.isConnected && closeLarge();
  return h(
    "dialog.viewer",
    { ref: dialog, "aria-label": "Large view", tabIndex: -1, onClose },
    children,
    h(Messages, {}), // all else lies beneath a dialog
  );
}

/** @param {{ cursor: Cursor }} properties */
function Dialog({ cursor }) {
  const player = useRef(/** @type {(() => number | null) | null} */ (null));
  const card = cursor.cardAt(cursor.index);
  const previous = () => cursor.moveTo(cursor.index - 1);
  const next = () => cursor.moveTo(cursor.index + 1);
  useKeys({ ArrowLeft: previous, ArrowRight: next, Escape: closeLarge }, "video:focus");

  /** @param {string} [box] The part to look for. */
  function find(box) {
    if (!card) return;
    const time = player.current?.() ?? null;
    if (time === null) go(searchLink(card, box));
    else searchByFrame(card, time, box);
  }

  /** @type {(label: string, onClick: () => void, isAtEnd: boolean, sign: string) => ComponentChildren} */
  const arrow = (label, onClick, isAtEnd, sign) =>
    h(
      "button",
      { onClick, "aria-label": label, "aria-disabled": isAtEnd, "data-repeats": "" },
      sign,
    );
  return h(
    Modal,
    {},
    card
      ? h(Enlarged, { key: keyOf(card), card, player, find })
      : h("div.stage", { key: "loading" }),
    h(
      "div.row.controls",
      arrow("Previous", previous, cursor.index === 0, "←"),
      arrow("Next", next, cursor.index === cursor.total - 1, "→"),
      h("button.primary", { onClick: () => find() }, "Find similar"),
      h("button", { onClick: closeLarge, autofocus: true }, "Close"),
    ),
  );
}

/**
 * A video's frame is shown first, and stays where the video cannot be played.
 * @param {object} properties
 * @param {Card} properties.card
 * @param {{ current: (() => number | null) | null }} properties.player Gets a function that gives
 *   the moment on show, or null while that is the card's own.
 * @param {(box: string) => void} properties.find Searches for a part of what is on show.
 */
function Enlarged({ card, player, find }) {
  const { shown: file, error } = useReply(`items/${card.id}/playing`, {
    v: card.version,
    path: card.path,
  });
  const [phase, setPhase] = useState(/** @type {"waiting" | "ready" | "failed"} */ ("waiting"));
  const [hasMoved, setMoved] = useState(false);
  player.current = phase === "ready" ? player.current : null;

  /** @param {{ currentTarget: HTMLVideoElement }} event */
  function onLoaded({ currentTarget: video }) {
    if (!video.videoWidth) return setPhase("failed"); // it could play only the sound
    const origin = clockOrigin(video, file?.start ?? 0);
    const opening = origin + (card.time ?? 0);
    video.currentTime = opening;
    player.current = () => {
      const isElsewhere = Math.abs(video.currentTime - opening) > 0.01;
      return isElsewhere ? Math.max(video.currentTime - origin, 0) : null;
    };
    setPhase("ready");
  }

  const isVideo = card.kind === "video";
  const canPlay = isVideo && Boolean(file?.type) && phase !== "failed";
  const isPlaying = canPlay && phase === "ready";
  const video = h("video", {
    src: urlOf(card, "file"),
    controls: true,
    playsInline: true,
    hidden: !isPlaying,
    preload: "auto",
    [file?.start ? "onLoadedData" : "onLoadedMetadata"]: phase === "waiting" ? onLoaded : null,
    onError: () => setPhase("failed"),
    onTimeUpdate: () => setMoved(typeof player.current?.() === "number"),
  });
  const cannotPlay = isVideo && file && !canPlay;
  const onDragged = state.status?.has_parts ? find : undefined;
  const boxing = { box: hasMoved ? null : card.box, onDragged };
  return [
    h("div.stage", h(Boxed, boxing, !isPlaying && h(Sharpening, { card }), canPlay && video)),
    h(
      About,
      { card },
      onDragged && h("span.muted", DRAG_HINT),
      error && h("span.bad", withCode(error.message)),
      cannotPlay && h("span.muted", "This browser cannot play the file, so this is the frame."),
    ),
  ];
}

/**
 * What a player's clock shows at the video's first frame. A file's own clock need not start at
 * zero; Chromium keeps that clock, and Firefox starts its own.
 * @param {HTMLVideoElement} video It shows its first frame.
 * @param {number} start By the file's own clock.
 */
function clockOrigin(video, start) {
  if (!start || !("VideoFrame" in window)) return 0;
  const frame = new VideoFrame(video);
  const seconds = frame.timestamp / 1e6;
  frame.close();
  return Math.abs(seconds - start) < Math.abs(seconds) ? start : 0;
}
