// The results of one search, and the marks that re-rank them.

import { h } from "../core/dom.js";
import { amend, linkWith, openLarge } from "../core/history.js";
import { useReply } from "../core/reply.js";
import { uploadUrl } from "../core/server.js";
import { state, telling } from "../core/state.js";
import { sendMark } from "../core/status.js";
import { Boxed, boxIn } from "../parts/boxes.js";
import { useCursor } from "../parts/cursor.js";
import { Folders } from "../parts/folders.js";
import { Grid } from "../parts/grid.js";
import { NewResults, Notice, Waiting } from "../parts/notices.js";
import { About, keyOf, PictureButton } from "../parts/pictures.js";
import { SearchBox } from "../parts/searchbox.js";
import { UPLOAD, UploadViewer, Viewer } from "../parts/viewer.js";
import { Offer, Words } from "../parts/words.js";
import { useRef, useState } from "../vendor/hooks.js";

/** @import { Card, Found } from "../types.js" */
/** @import { ComponentChildren } from "../vendor/preact.js" */
/** @import { Reply } from "../core/reply.js" */

const USUAL_K = 100;
const MOST_K = 1000;

/** @param {import("../core/state.js").Visit} visit */
export function Search({ terms }) {
  return terms.text || terms.unlike_text ? h(ByWords, { terms }) : h(Asking, { terms, missing: 0 });
}

/** @param {{ terms: Record<string, string> }} properties */
function ByWords({ terms }) {
  const { latest: coverage, error } = useReply("words");
  if (!coverage) return h(Waiting, { error });
  if (!coverage.is_on) return [h("div.bar", h(SearchBox, {})), h(Offer, coverage)];
  return h(Asking, { terms, missing: coverage.missing });
}

/** @param {{ terms: Record<string, string>, missing: number }} properties */
function Asking({ terms: { weak, ...terms }, missing }) {
  const k = Number(terms.k) || USUAL_K;
  const reply = useReply("search", { ...terms, k, marks: true }, (found) =>
    found.results.map(keyOf),
  );
  const { shown, latest } = reply;
  if (!shown || !latest) {
    const canBeRetyped = reply.error?.status === 422;
    return [canBeRetyped && h("div.bar", h(SearchBox, {})), h(Waiting, reply)];
  }
  return h(Results, { reply, shown, latest, k, terms, missing, showsWeak: Boolean(weak) });
}

/**
 * What the marks are about. A search by filters alone has nothing to mark.
 * @param {Found} found
 * @param {string} [text]
 * @returns {Card | string | { text: string } | undefined}
 */
function subjectOf(found, text) {
  return found.upload ?? found.like.at(0) ?? (text ? { text } : undefined);
}

/**
 * The answers in force, and those that are on their way to the server.
 * @param {Reply<Found>} reply
 * @param {Found} latest
 * @param {ReturnType<typeof subjectOf>} subject
 */
function useAnswers(reply, latest, subject) {
  /** @typedef {{ card: Card, similar: boolean | null }} Answer */
  const [pending, setPending] = useState(/** @type {Answer[]} */ ([]));
  const [isSaved, setSaved] = useState(false);
  /** @type {Map<number, Answer>} */
  const answers = new Map();
  for (const card of latest.alike) answers.set(card.id, { card, similar: true });
  for (const card of latest.unlike) answers.set(card.id, { card, similar: false });
  for (const answer of pending) answers.set(answer.card.id, answer);

  const toggle = telling(async (/** @type {Card} */ card, /** @type {boolean} */ similar) => {
    if (!subject) return;
    const answer = { card, similar: answers.get(card.id)?.similar === similar ? null : similar };
    setPending((others) => [...others.filter((one) => one.card.id !== card.id), answer]);
    setSaved(false);
    try {
      await reply.follow(sendMark(subject, card, answer.similar));
      setSaved(true);
    } finally {
      setPending((all) => all.filter((one) => one !== answer));
    }
  });
  return { answers, toggle, isSaved: isSaved && !pending.length };
}

/**
 * @param {object} properties
 * @param {Reply<Found>} properties.reply
 * @param {Found} properties.shown
 * @param {Found} properties.latest
 * @param {number} properties.k
 * @param {Record<string, string>} properties.terms
 * @param {number} properties.missing How many pictures words do not reach yet.
 * @param {boolean} properties.showsWeak Whether to show what scores below the cut-off.
 */
function Results({ reply, shown, latest, k, terms, missing, showsWeak }) {
  const { under, text } = terms;
  const subject = subjectOf(latest, text);
  const { answers, toggle, isSaved } = useAnswers(reply, latest, subject);
  const own = latest.upload ? undefined : latest.like.at(0);
  const hasExample = Boolean(latest.upload || own);
  const cutOff = showsWeak ? null : shown.cut_off;
  const strong = shown.results.filter(({ score = 0 }) => cutOff === null || score >= cutOff);
  const hidesWeak = strong.length < shown.results.length;
  const results = strong.filter(({ path }) => path !== own?.path);
  const cursor = useCursor("results", results);

  function catchUp() {
    reply.catchUp();
    const fresh = latest.results.filter(({ path }) => path !== own?.path);
    cursor.moveTo(fresh.findIndex(({ id }) => !answers.has(id) && id !== own?.id));
  }

  /** @param {Card} card */
  function toolsFor(card) {
    if (!subject || card.id === own?.id) return []; // or it is an identical file
    /** @type {(name: string, similar: boolean, sign: string) => import("../parts/grid.js").Tool} */
    const tool = (name, similar, sign) => ({
      name,
      label: `Mark ${name}`,
      sign,
      key: name[0],
      act: () => toggle(card, similar),
      isPressed: answers.get(card.id)?.similar === similar,
      advances: true,
    });
    return [tool("alike", true, "✓"), tool("unlike", false, "✕")];
  }

  const layout = shown.results.map(keyOf).join();
  /** @type {(title: string, similar: boolean) => ComponentChildren} */
  const strip = (title, similar) => {
    const cards = [...answers.values()].filter((one) => one.similar === similar);
    const takeBack = (/** @type {Card} */ card) => toggle(card, similar);
    return h(Strip, { key: title + layout, title, cards: cards.map((one) => one.card), takeBack });
  };
  const hint =
    subject && h("span.hint", "Mark results alike (A) or unlike (U) to sharpen the search.");
  const hasMore = !hidesWeak && shown.results.length >= k && k < MOST_K;
  const showMore = () => amend({ k: Math.min(3 * k, MOST_K) });
  const weakButton =
    hidesWeak && h("button.more", { onClick: () => amend({ weak: 1 }) }, "Show weaker matches");

  function query() {
    if (own) return h(Example, { card: { ...own, box: boxIn(terms) } });
    if (latest.upload) return h(Upload, latest);
    if (text) return h(Words, { text, missing, canKeep: latest.alike.length > 0 });
    return h("div.example", h("strong", "Files that pass the filters"));
  }

  function nothing() {
    if (hidesWeak && !missing) {
      const advice = "Try other words. The model knows English.";
      return h(Notice, { title: `Nothing seems to show “${text}”`, advice }, weakButton);
    }
    const advice = missing
      ? "Results appear as the pictures are read."
      : "Choose another folder, loosen the filters, or add pictures.";
    return h(Notice, { title: hasExample ? "Nothing else here" : "Nothing here", advice });
  }

  return [
    h(
      "div.bar.search",
      query(),
      h("div.marked", answers.size ? [strip("Alike", true), strip("Unlike", false)] : hint),
      h(
        "div.filter",
        under && h("b.only", "Only in"),
        h(Folders, { under }),
        under && h("a", { href: linkWith({ under: "" }) }, "Search everywhere"),
        h(SearchBox, {}),
      ),
      h("span.saved", { role: "status" }, hasExample && isSaved && "Saved"),
      h(NewResults, { isBehind: reply.isBehind, catchUp }),
    ),
    results.length
      ? h(
          Grid,
          { label: "Results", cursor, toolsFor, noteFor },
          hasMore && h("button.more", { onClick: showMore }, "More results"),
          weakButton,
        )
      : nothing(),
  ];
}

/** @param {Card} card */
function noteFor(card) {
  return card.is_source ? "Source" : "";
}

/** Changes between a search for what looks like the example, and for what contains it. */
function PartLink() {
  const { part, box } = state.visit.terms;
  if (part || box) return h("a", { href: linkWith({ part: "", box: "" }) }, "Find similar instead");
  const href = linkWith({ part: "true", text: "", unlike_text: "" });
  return state.status?.has_parts ? h("a", { href }, "Find pictures that contain it") : null;
}

/** @param {{ card: Card }} properties */
function Example({ card }) {
  const cursor = useCursor("example", [card]);
  return h(
    "div.example",
    h(PictureButton, { card, label: "Large view", onClick: () => cursor.enlarge(0) }),
    h(About, { card }, h(PartLink, {})),
    h(Viewer, { cursor }),
  );
}

/** @param {Found} found */
function Upload({ query, upload, alike }) {
  const advice = alike.length
    ? "Marks are stored against the first alike."
    : "Marks are stored once one result is alike.";
  const box = boxIn(state.visit.terms);
  const picture = h("img", { src: uploadUrl(upload ?? ""), alt: "" });
  const name = `Large view: ${query}`;
  const button = { onClick: () => openLarge(UPLOAD), title: name, "aria-label": name };
  return h(
    "div.example",
    h("button.thumb", button, box ? h(Boxed, { box }, picture) : picture),
    h("div.about", h("strong", query), h("span.muted", { title: advice }, advice), h(PartLink, {})),
    h(UploadViewer, { upload: upload ?? "", name: query }),
  );
}

/**
 * Marked pictures, which a click takes back. One that goes leaves a gap, so that none moves.
 * @param {{ title: string, cards: Card[], takeBack: (card: Card) => void }} properties
 */
function Strip({ title, cards, takeBack }) {
  const slots = useRef(/** @type {Set<number>} */ (new Set())).current;
  for (const { id } of cards) slots.add(id);
  const chips = [...slots].map((id) => {
    const card = cards.find((one) => one.id === id);
    if (!card) return h("span.gap", { key: id });
    return h(PictureButton, { key: id, card, label: "Take back", onClick: () => takeBack(card) });
  });
  return h(`div.strip.${title.toLowerCase()}`, h("span", title), chips);
}
