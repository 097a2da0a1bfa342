// A grid that holds only the tiles in sight, however many items there are.

import { h } from "../core/dom.js";
import { nameOf, placeOf } from "../core/format.js";
import { onKey, useKeys } from "../core/hand.js";
import { useRemembered } from "../core/history.js";
import { state } from "../core/state.js";
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { BoxedThumbnail, keyOf, searchLink } from "./pictures.js";
import { Viewer } from "./viewer.js";

/** @import { Card } from "../types.js" */
/** @import { Cursor } from "./cursor.js" */

/**
 * A button on a tile, which its key also presses.
 * @typedef {object} Tool
 * @property {string} name Its class; while it is pressed, the tile has the class `is-NAME`.
 * @property {string} label
 * @property {string} sign
 * @property {string} key
 * @property {() => void} act
 * @property {boolean} [isPressed]
 * @property {boolean} [advances] Whether its key then moves to the next tile.
 */

const GAP = 8;
const TALLEST = 8e6; // browsers limit an element's height; past this, a pixel scrolls further

/**
 * @param {{ width: number, height: number }} size
 * @param {number} total
 */
function layOut({ width, height }, total) {
  const leastStep = width < 600 || height < 300 ? 140 : 185;
  const columns = Math.max(Math.floor((width + GAP) / leastStep), 2);
  const step = (width + GAP) / columns;
  const whole = Math.ceil(total / columns) * step;
  const stretch = whole > TALLEST ? (whole - height) / (TALLEST - height) : 1;
  return { columns, step, stretch, sheetHeight: Math.min(whole, TALLEST) };
}

/**
 * @param {object} properties
 * @param {string} properties.label
 * @param {Cursor} properties.cursor
 * @param {(card: Card) => Tool[]} [properties.toolsFor]
 * @param {(card: Card) => string} [properties.noteFor] A few words to lay over its tile.
 * @param {(first: number, stop: number) => void} [properties.onRange] Hears which are in sight.
 * @param {import("../vendor/preact.js").ComponentChildren} [properties.children] Below the tiles.
 */
export function Grid({ label, cursor, toolsFor = () => [], noteFor, onRange, children }) {
  const element = useRef(/** @type {HTMLElement} */ (/** @type {unknown} */ (null)));
  const wantsFocus = useRef(document.activeElement === document.body);
  const [size, setSize] = useState({ width: 0, height: 0 });
  // A tile and how much of it is above the top, so that the place outlives a change of width.
  const [anchor, setAnchor] = useRemembered(`${cursor.name}/top`, { index: 0, share: 0 });

  const { columns, step, stretch, sheetHeight } = layOut(size, cursor.total);
  /** @param {number} index */
  const topOf = (index) => Math.floor(index / columns) * step;
  const top = topOf(anchor.index) + anchor.share * step;
  const first = Math.max(Math.floor(top / step) - 1, 0) * columns;
  const rowsDown = size.width ? Math.ceil((top + size.height) / step) + 1 : 0;
  const stop = Math.min(rowsDown * columns, cursor.total);

  /** @param {number} y */
  function setTop(y) {
    const rows = Math.max(y / step, 0);
    setAnchor({ index: Math.floor(rows) * columns, share: rows % 1 });
  }
  const isInStep = () => Math.abs(element.current.scrollTop - top / stretch) < 1;

  function followScroll() {
    // A scroll's event can come after the grid has gone.
    if (element.current && !isInStep()) setTop(element.current.scrollTop * stretch);
  }

  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => setSize(contentRect));
    observer.observe(element.current);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    if (!size.width || isInStep()) return;
    element.current.scrollTop = top / stretch;
    followScroll(); // the list may be too short for that place
  }, [top, size, sheetHeight]);

  useLayoutEffect(() => {
    if (size.width) onRange?.(first, stop);
  }, [first, stop]);

  useLayoutEffect(() => {
    if (!cursor.moveCount) return;
    const highest = topOf(cursor.index) + step + GAP - size.height;
    setTop(Math.min(Math.max(top, highest), topOf(cursor.index)));
    wantsFocus.current = true;
  }, [cursor.moveCount]);

  useLayoutEffect(() => {
    wantsFocus.current ||= state.visit.large === cursor.name;
    const link = element.current.querySelector(".is-current > a");
    if (!wantsFocus.current || state.visit.large || !(link instanceof HTMLElement)) return;
    wantsFocus.current = false;
    link.focus({ preventScroll: true });
  });

  const screenful = columns * Math.max(Math.floor(size.height / step), 1);
  /** @param {number} stride */
  const by = (stride) => () => cursor.moveTo(cursor.index + stride);
  useKeys({
    ArrowLeft: by(-1),
    ArrowRight: by(1),
    ArrowUp: by(-columns),
    ArrowDown: by(columns),
    PageUp: by(-screenful),
    PageDown: by(screenful),
    Home: by(-Infinity),
    End: by(Infinity),
  });

  const tabStop = cursor.index >= first && cursor.index < stop ? cursor.index : first;
  const tiles = [];
  for (let index = first; index < stop; index++) {
    const card = cursor.cardAt(index);
    if (!card) continue;
    const translate = `${(index % columns) * step}px ${topOf(index) - top + top / stretch}px`;
    const tile = { card, index, cursor, translate, isTabStop: index === tabStop };
    tiles.push(
      h(Tile, { key: keyOf(card), tools: toolsFor(card), note: noteFor?.(card), ...tile }),
    );
  }

  const style = { height: `${sheetHeight}px`, "--side": `${step - GAP}px` };
  const sheet = h("div.sheet", { role: "list", "aria-label": label, style }, tiles);
  return [
    h("div.grid", { ref: element, tabIndex: -1, onScroll: followScroll }, sheet, children),
    h(Viewer, { cursor }),
  ];
}

/**
 * @param {object} properties
 * @param {Card} properties.card
 * @param {number} properties.index
 * @param {Cursor} properties.cursor
 * @param {Tool[]} properties.tools
 * @param {string} [properties.note]
 * @param {string} properties.translate
 * @param {boolean} properties.isTabStop The whole grid is one stop for the Tab key.
 */
function Tile({ card, index, cursor, tools, note, translate, isTabStop }) {
  const enlarge = () => cursor.enlarge(index);
  /** @type {Tool[]} */
  const all = [
    ...tools,
    { name: "enlarge", label: "Large view", sign: "⤢", key: " ", act: enlarge },
  ];
  const buttons = all.map(({ name, label, sign, key, act, isPressed }) => {
    const title = `${label} (${key === " " ? "Space" : key.toUpperCase()})`;
    const aria = { "aria-label": label, "aria-pressed": isPressed };
    return h(`button.${name}`, { onClick: act, title, tabIndex: -1, ...aria }, sign);
  });

  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    for (const { key, act, advances } of all) {
      onKey(event, {
        [key]() {
          act();
          if (advances) cursor.moveTo(index + 1);
        },
      });
    }
  }

  const classes = tools.filter((tool) => tool.isPressed).map((tool) => `is-${tool.name}`);
  if (index === cursor.index) classes.push("is-current");
  const place = card.kind === "video" ? `▶ ${placeOf(card)}` : placeOf(card);
  const badge = card.away ? "drive away" : place;
  const onFocusIn = () => cursor.pointAt(index);
  const link = { href: searchLink(card), title: card.path, tabIndex: isTabStop ? 0 : -1 };
  return h(
    "div.tile",
    { role: "listitem", class: classes.join(" "), style: { translate }, onKeyDown, onFocusIn },
    h("a", { ...link, draggable: false }, h(BoxedThumbnail, { card })),
    badge && h("span.place", badge),
    note && h("span.note", note),
    h(
      "div.caption",
      h("span", nameOf(card.path)),
      "score" in card && h("b", card.score?.toFixed(2)),
    ),
    h("div.tools", buttons),
  );
}
