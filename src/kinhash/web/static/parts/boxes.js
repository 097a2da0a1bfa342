// A box on a picture: where a part was found, or the one that the user is dragging.

import { h } from "../core/dom.js";
import { useRef, useState } from "../vendor/hooks.js";

/** @import { Box } from "../types.js" */
/** @import { ComponentChildren } from "../vendor/preact.js" */

const LEAST_DRAG = 12; // pixels each way; less is a click
const PLAYER_CONTROLS = 72; // pixels, at the foot of a video

/**
 * The part that a search's terms name, if they name one.
 * @param {Record<string, string>} terms
 * @returns {Box | null}
 */
export function boxIn({ box }) {
  return box ? /** @type {Box} */ (box.split(",").map(Number)) : null;
}

/** @param {number} fraction */
const percent = (fraction) => `${100 * fraction}%`;

/**
 * Shows a picture whole, and lays a box over it. The shape is that of whatever has loaded in it.
 * @param {object} properties
 * @param {Box | null} [properties.box]
 * @param {(box: string) => void} [properties.onDragged] Lets the user drag a box, and gets it.
 * @param {ComponentChildren} [properties.children]
 */
export function Boxed({ box, onDragged, children }) {
  const [shape, setShape] = useState(0);
  const [dragged, setDragged] = useState(/** @type {Box | null} */ (null));
  const frame = useRef(/** @type {HTMLElement | null} */ (null));
  const start = useRef(/** @type {PointerEvent | null} */ (null));

  /** @param {PointerEvent} event */
  function boxTo(event) {
    const bounds = frame.current?.getBoundingClientRect();
    if (!start.current || !bounds) return null;
    const xs = [start.current.clientX, event.clientX].map((x) => (x - bounds.x) / bounds.width);
    const ys = [start.current.clientY, event.clientY].map((y) => (y - bounds.y) / bounds.height);
    const edges = [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
    const [left, top, right, bottom] = edges.map((edge) => Math.min(Math.max(edge, 0), 1));
    const least = Math.min((right - left) * bounds.width, (bottom - top) * bounds.height);
    return least < LEAST_DRAG ? null : /** @type {Box} */ ([left, top, right, bottom]);
  }

  function stop() {
    start.current = null;
    setDragged(null);
  }

  const dragging = {
    /** @param {PointerEvent & { target: HTMLElement }} event */
    onPointerDown(event) {
      const fromFoot = event.target.getBoundingClientRect().bottom - event.clientY;
      const isOnControls = event.target instanceof HTMLVideoElement && fromFoot < PLAYER_CONTROLS;
      start.current = event.button === 0 && event.isPrimary && !isOnControls ? event : null;
    },
    /** @param {PointerEvent & { currentTarget: HTMLElement }} event */
    onPointerMove(event) {
      if (!event.buttons) start.current = null;
      const next = boxTo(event);
      if (next) event.currentTarget.setPointerCapture(event.pointerId); // not for a click
      setDragged(next);
    },
    /** @param {PointerEvent} event */
    onPointerUp(event) {
      const last = boxTo(event);
      stop();
      if (last) onDragged?.(last.map((edge) => edge.toFixed(4)).join());
    },
    onPointerCancel: stop,
    onDragStart: (/** @type {DragEvent} */ event) => event.preventDefault(),
  };
  const measuring = {
    /** @param {{ target: HTMLImageElement }} event */
    onLoadCapture: ({ target }) => setShape(target.naturalWidth / target.naturalHeight),
    /** @param {{ target: HTMLVideoElement }} event */
    onLoadedMetadataCapture: ({ target }) =>
      target.videoWidth && setShape(target.videoWidth / target.videoHeight),
  };

  const shown = dragged ?? box;
  const inset = shown && [shown[1], 1 - shown[2], 1 - shown[3], shown[0]].map(percent).join(" ");
  return h(
    onDragged ? "span.boxed.draws" : "span.boxed",
    { ...measuring, ...(onDragged && dragging) },
    children,
    shape > 0 &&
      h(
        "span.box-frame",
        { key: "frame", ref: frame, style: { "--shape": String(shape) } },
        inset && h("span.box", { style: { inset } }),
      ),
  );
}
