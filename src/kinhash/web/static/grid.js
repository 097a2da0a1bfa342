// A grid that holds only the tiles in sight, however many items there are.

import { h, plainKey } from "./dom.js";

const GAP = 8;
const SPARE_ROWS = 1;
const TALLEST = 8e6; // browsers limit an element's height; past this, a pixel scrolls further

export class Grid {
  /** `tileAt(index)` returns an element whose first child takes the focus, or null if not yet. */
  constructor(label, tileAt, signal) {
    this.tileAt = tileAt;
    this.total = this.cursor = 0;
    this.tiles = new Map();
    this.sheet = h("div.sheet", { role: "list", "aria-label": label });
    this.element = h("div.grid", { tabIndex: -1, onscroll: () => this.draw() }, this.sheet);
    this.element.addEventListener("keydown", (event) => this.#move(event));
    this.sheet.addEventListener("focusin", (event) => {
      for (const [index, tile] of this.tiles) if (tile.contains(event.target)) this.cursor = index;
      this.#rove();
    });
    const observer = new ResizeObserver(() => this.draw());
    observer.observe(this.element);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  get hasFocus() {
    return this.element.contains(document.activeElement);
  }

  /** Make every tile anew. */
  reset(total) {
    const hadFocus = this.hasFocus;
    for (const index of this.tiles.keys()) this.#drop(index);
    this.total = total;
    this.cursor = Math.max(Math.min(this.cursor, total - 1), 0);
    this.wantsFocus ||= hadFocus;
    this.draw();
  }

  focus(index) {
    this.cursor = Math.max(Math.min(index, this.total - 1), 0);
    const { columns, step, stretch } = this.#measure();
    const top = Math.floor(this.cursor / columns) * step;
    const least = top + step - this.element.clientHeight + 2 * GAP;
    const seen = this.element.scrollTop * stretch;
    this.element.scrollTop = Math.min(Math.max(seen, least), top) / stretch;
    this.wantsFocus = true;
    this.draw();
  }

  draw() {
    if (!this.element.isConnected) return;
    const { columns, step, height, stretch } = this.#measure();
    const { scrollTop, clientHeight } = this.element;
    const top = scrollTop * stretch;
    const first = Math.max(Math.floor(top / step) - SPARE_ROWS, 0) * columns;
    const stop = Math.min(
      (Math.ceil((top + clientHeight) / step) + SPARE_ROWS) * columns,
      this.total,
    );
    this.sheet.style.height = `${height}px`;
    this.sheet.style.setProperty("--side", `${step - GAP}px`);
    for (const index of this.tiles.keys()) if (index < first || index >= stop) this.#drop(index);
    // Backwards, so that each tile can be put before its successor, in reading order.
    for (let index = stop - 1, next = null; index >= first; index--) {
      const tile = this.tiles.get(index) ?? this.tileAt(index);
      if (!tile) continue;
      if (!this.tiles.has(index)) this.tiles.set(index, this.sheet.insertBefore(tile, next));
      const y = Math.floor(index / columns) * step - (top - scrollTop);
      tile.style.translate = `${(index % columns) * step}px ${y}px`;
      next = tile;
    }
    this.#rove();
    if (this.wantsFocus && this.tiles.has(this.cursor)) {
      this.wantsFocus = false;
      this.tiles.get(this.cursor).firstChild.focus({ preventScroll: true });
    }
  }

  #measure() {
    const width = this.sheet.clientWidth + GAP;
    const columns = Math.max(Math.floor(width / (width < 600 ? 150 : 185)), 2);
    const step = width / columns;
    const whole = Math.ceil(this.total / columns) * step;
    const view = this.element.clientHeight;
    const stretch = whole > TALLEST ? (whole - view) / (TALLEST - view) : 1;
    return { columns, step, height: Math.min(whole, TALLEST), stretch };
  }

  #drop(index) {
    const tile = this.tiles.get(index);
    if (tile.contains(document.activeElement)) this.element.focus({ preventScroll: true });
    tile.querySelector("img")?.removeAttribute("src"); // gives up a download that is under way
    tile.remove();
    this.tiles.delete(index);
  }

  /** The whole grid is one stop for the Tab key. */
  #rove() {
    const stop = this.tiles.has(this.cursor) ? this.cursor : Math.min(...this.tiles.keys());
    for (const [index, tile] of this.tiles) tile.firstChild.tabIndex = index === stop ? 0 : -1;
  }

  #move(event) {
    const { columns, step } = this.#measure();
    const page = columns * Math.max(Math.floor(this.element.clientHeight / step), 1);
    const stride = {
      ...{ ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns },
      ...{ PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity },
    }[plainKey(event)];
    if (!stride) return;
    event.preventDefault();
    this.focus(this.cursor + stride);
  }
}
