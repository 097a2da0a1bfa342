// Coming back to the same place in a grid.

import { remember } from "./address.js";

const PAUSE_MS = 200; // browsers limit how often the history may be changed

export function keepPlace(grid, signal) {
  const { top = 0, cursor = 0 } = history.state ?? {};
  grid.element.scrollTop = top;
  grid.cursor = Math.max(Math.min(cursor, grid.total - 1), 0);
  grid.wantsFocus = document.activeElement === document.body;
  grid.draw();

  let timer;
  const save = () =>
    signal.aborted || remember({ top: grid.element.scrollTop, cursor: grid.cursor });
  grid.element.addEventListener("click", save);
  grid.element.addEventListener("scroll", () => {
    clearTimeout(timer);
    timer = setTimeout(save, PAUSE_MS);
  });
}
