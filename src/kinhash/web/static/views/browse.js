// Every picture, in order of path.

import { linkTo } from "../address.js";
import { get } from "../api.js";
import { fill, h, notice, telling } from "../dom.js";
import { folderPicker } from "../folders.js";
import { count } from "../format.js";
import { Grid } from "../grid.js";
import { keepPlace } from "../place.js";
import { onStatus } from "../status.js";
import { tile } from "../tile.js";
import { enlarge } from "../viewer.js";

const PAGE = 200;
const MOST_PAGES = 50;
const NOTHING =
  "Put pictures or videos in the folder and run `kinhash index`. They will appear here.";

export async function browse(root, terms, signal) {
  const under = terms.get("under") ?? "";
  const fetchPage = (number) => get("items", { under, offset: number * PAGE, limit: PAGE }, signal);
  const bar = h("div.bar");
  const empty = notice("No pictures yet", NOTHING);
  let pages = new Map();
  let isFetching = false;

  // One page at a time, so that dragging the scroll bar asks only for where it comes to rest.
  const load = telling(async (number) => {
    if (isFetching) return;
    isFetching = true;
    const into = pages;
    const { items } = await fetchPage(number).finally(() => (isFetching = false));
    if (into.size >= MOST_PAGES) into.delete(into.keys().next().value);
    into.set(number, items);
    grid.draw();
  });

  function cardAt(index) {
    const number = Math.floor(index / PAGE);
    if (!pages.has(number) && index < grid.total) load(number);
    return pages.get(number)?.[index % PAGE];
  }

  function tileAt(index) {
    const card = cardAt(index);
    if (!card) return null;
    cardAt(index + PAGE / 4); // fetches ahead
    const href = linkTo("search", { like: card.id, under });
    return tile(card, { href, enlarge: () => enlarge(cardAt, index, (last) => grid.focus(last)) });
  }

  async function refresh() {
    const { total, items } = await fetchPage(0);
    pages = new Map([[0, items]]);
    fill(
      bar,
      folderPicker(under, (folder) => linkTo("", { under: folder }), signal),
      h("span.muted.total", count(total, "file")),
      h("span.hint", "Click a picture to find more like it, or drop or paste one of your own."),
    );
    empty.hidden = total > 0;
    if (!bar.isConnected) fill(root, bar, empty, grid.element);
    grid.reset(total);
  }

  const grid = new Grid("Pictures", tileAt, signal);
  await refresh();
  keepPlace(grid, signal);
  onStatus((now, before) => now.commit !== before.commit && telling(refresh)(), signal);
}
