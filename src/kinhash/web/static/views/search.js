// The results of one search, which marks re-rank.

import { linkTo } from "../address.js";
import { get, post, uploadUrl } from "../api.js";
import { fill, h, notice, telling } from "../dom.js";
import { folderPicker } from "../folders.js";
import { factsOf } from "../format.js";
import { Grid } from "../grid.js";
import { keepPlace } from "../place.js";
import { onStatus, refreshStatus } from "../status.js";
import { keyed, picture, tile } from "../tile.js";
import { enlarge } from "../viewer.js";

const USUAL_K = 100;
const MOST_K = 1000;

export async function search(root, terms, signal) {
  const asked = {
    upload: terms.get("upload"),
    like: Number(terms.get("like")) || null,
    unlike: terms.getAll("unlike").map(Number),
    under: terms.get("under") ?? "",
    k: Number(terms.get("k")) || USUAL_K,
  };
  const linkWith = (changes) => linkTo("search", { ...asked, ...changes });
  const [example, marked, filter] = [h("div.example"), h("div.marked"), h("div.filter")];
  const saved = h("span.saved", { role: "status" });
  const empty = notice("Nothing else here", "Choose another folder, or index more pictures.");
  const more = h("button.more", { onclick: telling(showMore) }, "More results");
  const grid = new Grid("Results", tileAt, signal);
  let results = [];
  let answers = new Map();
  let own; // the stored picture that marks are made against
  let newest = 0;
  const stored = new Map(); // by id, each card that was marked in this view, and its answer
  let queue = Promise.resolve();

  function tileAt(index) {
    const card = results[index];
    const answer = answers.get(card.id);
    const button = (kind, key, similar, sign) => {
      const element = keyed(
        `button.${kind}`,
        key,
        `Mark ${kind}`,
        () => toggle(card, similar),
        sign,
      );
      element.ariaPressed = answer === similar;
      return element;
    };
    const isCopy = card.id === asked.like && !asked.upload;
    const element = tile(card, {
      href: linkTo("search", { like: card.id, under: asked.under }),
      enlarge: () =>
        enlarge(
          (place) => results[place],
          index,
          (last) => grid.focus(last),
        ),
      buttons: isCopy ? [] : [button("alike", "a", true, "✓"), button("unlike", "u", false, "✕")],
    });
    if (answer !== undefined) element.classList.add(answer ? "is-alike" : "is-unlike");
    return element;
  }

  async function refresh() {
    const turn = ++newest;
    const found = await get("search", { ...asked, marks: true }, signal);
    if (turn !== newest) return;
    [own] = found.like;
    const alike = [...(asked.upload ? found.like : []), ...found.alike];
    answers = new Map([
      ...alike.map(({ id }) => [id, true]),
      ...found.unlike.map(({ id }) => [id, false]),
    ]);
    results = found.results.filter(({ path }) => asked.upload || path !== own.path);
    empty.hidden = results.length > 0;
    more.hidden = found.results.length < asked.k || asked.k >= MOST_K;
    fill(example, asked.upload ? uploaded(found) : described(own));
    fill(marked, strip("Alike", alike, true), strip("Unlike", found.unlike, false));
    if (!marked.hasChildNodes())
      fill(marked, h("span.hint", "Mark results alike (A) or unlike (U) to sharpen the search."));
    if (!filter.isConnected) {
      grid.element.append(more);
      fill(
        filter,
        saved,
        folderPicker(asked.under, (under) => linkWith({ under }), signal),
      );
      fill(root, h("div.bar", example, marked, filter), empty, grid.element);
    }
    grid.reset(results.length);
  }

  function described(card) {
    const open = h("button.thumb", { onclick: () => enlarge((i) => [card][i], 0) }, picture(card));
    return [open, h("div.about", h("strong", card.path), h("span.muted", factsOf(card)))];
  }

  function uploaded({ query, upload }) {
    const advice = asked.like
      ? "Marks are stored against the first picture that you called alike."
      : "Marks are stored once one result is called alike.";
    const image = h("span.thumb", h("img", { src: uploadUrl(upload), alt: "" }));
    return [image, h("div.about", h("strong", query), h("span.muted", advice))];
  }

  function strip(title, cards, similar) {
    const chip = (card) => {
      const label = `Take back: ${card.path}`;
      return h(
        "button.thumb",
        { onclick: () => toggle(card, similar), title: label, "aria-label": label },
        picture(card),
      );
    };
    return (
      cards.length > 0 && h(`div.strip.${title.toLowerCase()}`, h("span", title), cards.map(chip))
    );
  }

  /** In turn, so that each mark sees what the last one did. */
  function toggle(card, similar) {
    const answer = answers.get(card.id) === similar ? null : similar;
    queue = queue.then(telling(() => mark(card, answer)));
  }

  async function store(card, similar) {
    const versions = card.version ? [own.version, card.version] : [];
    await post("marks", { a: own.id, b: card.id, similar, versions });
    similar === null ? stored.delete(card.id) : stored.set(card.id, { card, similar });
  }

  /** A mark joins two stored pictures, so the first that is like an upload stands in for it. */
  async function markUpload(card, similar) {
    const said = new Map([
      ...asked.unlike.map((id) => [id, { card: { id }, similar: false }]),
      ...stored,
    ]);
    similar === null ? said.delete(card.id) : said.set(card.id, { card, similar });
    for (const one of [...stored.values()]) await store(one.card, null);
    own = [...said.values()].find((one) => one.similar)?.card;
    Object.assign(asked, { like: own?.id ?? null, unlike: own ? [] : [...said.keys()] });
    said.delete(own?.id);
    if (own) for (const one of said.values()) await store(one.card, one.similar);
  }

  async function mark(card, similar) {
    fill(saved);
    if (!asked.like || card.id === asked.like) {
      await markUpload(card, similar);
    } else {
      await store(card, similar);
      fill(saved, "Saved");
    }
    if (signal.aborted) return;
    history.replaceState(history.state, "", linkWith({}));
    await refresh();
    // The keyboard goes on to the best result that has no answer yet, from where it was.
    const next = results.findIndex(({ id }, index) => index >= grid.cursor && !answers.has(id));
    if (grid.element.querySelector(":focus-visible") && next >= 0) grid.focus(next);
    refreshStatus();
  }

  async function showMore() {
    const seen = results.length;
    asked.k = Math.min(3 * asked.k, MOST_K);
    history.replaceState(history.state, "", linkWith({}));
    await refresh();
    grid.focus(seen);
  }

  await refresh();
  keepPlace(grid, signal);
  onStatus((now, before) => now.commit !== before.commit && telling(refresh)(), signal);
}
