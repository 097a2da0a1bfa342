// Labels for the files that have none: first those that teach most, then class by class.

import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { go, linkTo } from "../core/history.js";
import { useReply } from "../core/reply.js";
import { CHOICE_SIZE, Choosing, Sample } from "../parts/choosing.js";
import { useCursor } from "../parts/cursor.js";
import { KnownLabels, LabelCard, percent } from "../parts/labelling.js";
import { NewResults, Notice, Waiting } from "../parts/notices.js";
import { offsetAsked, Pager } from "../parts/pager.js";
import { keyOf } from "../parts/pictures.js";
import { Viewer } from "../parts/viewer.js";
import { Offer } from "../parts/words.js";

/** @import { Suggested, SuggestedCard } from "../types.js" */

const PAGE = 20;
const QUESTIONS = 6;
const SURE = 0.8; // a suggestion this sure is chosen until the user says otherwise
const NO_CLASS = "Fits no class";
const ADVICE = "Their labels tell most about the rest. Type any label, new or old.";

/** @param {SuggestedCard} card */
function isSure({ label, confidence }) {
  return label !== null && confidence >= SURE;
}

/** @param {import("../core/state.js").Visit} visit */
export function Suggest({ terms: { classes } }) {
  return classes ? h(FromWords, { classes }) : h(Suggestions, {});
}

/** @param {{ classes: string }} properties */
function FromWords({ classes }) {
  const { latest: coverage, error } = useReply("words");
  if (!coverage) return h(Waiting, { error });
  return coverage.is_on ? h(Suggestions, { classes }) : h(Offer, coverage);
}

/** @param {SubmitEvent} event */
function askByWords(event) {
  event.preventDefault();
  const form = new FormData(/** @type {HTMLFormElement} */ (event.currentTarget));
  go(linkTo("suggest", { classes: String(form.get("classes")).trim() }));
}

/** @param {{ classes?: string }} properties */
function ClassesForm({ classes }) {
  return h(
    "form.label-form",
    { onSubmit: askByWords },
    h("input", {
      name: "classes",
      defaultValue: classes ?? "",
      placeholder: "cat, dog, car",
      "aria-label": "Classes to sort into, by their words",
      autocomplete: "off",
    }),
    h("button", "Sort by words"),
  );
}

/** @param {{ classes?: string }} properties */
function Suggestions({ classes }) {
  const asked = useReply("suggestions/questions", { count: QUESTIONS }, (cards) =>
    cards.map((card) => `${keyOf(card)} ${card.label}`),
  );
  const offset = offsetAsked();
  const listed = useReply("suggestions", { offset, limit: PAGE, classes }, (page) =>
    page.classes.map(({ label }) => label),
  );
  const cursor = useCursor("questions", asked.shown ?? []);
  if (!asked.shown || !listed.shown) {
    const canBeRetyped = listed.error?.status === 422;
    return [
      canBeRetyped && h("div.bar", h(ClassesForm, { classes })),
      h(Waiting, { error: asked.error ?? listed.error }),
    ];
  }

  const news = {
    isBehind: asked.isBehind || listed.isBehind,
    catchUp() {
      asked.catchUp();
      listed.catchUp();
    },
  };
  const questions = asked.shown.map((card, index) =>
    h(LabelCard, {
      key: `${keyOf(card)} ${card.label}`,
      card,
      note: card.label ? `${card.label}? ${percent(card.confidence)}` : NO_CLASS,
      proposed: card.label,
      manner: { replace: false },
      onEnlarge: () => cursor.enlarge(index),
    }),
  );
  const nothing = h(
    Notice,
    { title: "Every file has a label", advice: "Some of them may be wrong." },
    h("a.button.primary", { href: linkTo("review") }, "Review them"),
  );
  return h(
    "div.page.wide",
    h("div.row.heading", h("h1.grow", "Suggestions"), h(NewResults, news)),
    listed.shown.total ? h(ClassesForm, { classes }) : nothing,
    !offset &&
      !classes &&
      questions.length > 0 && [
        h("div", h("h2", "Label these first"), h("p.muted", ADVICE)),
        h("div.label-cards", questions),
        h("h2", "Accept many at once"),
      ],
    listed.shown.classes.map((suggested) =>
      h(ClassRow, { key: suggested.label, suggested, classes }),
    ),
    h(Pager, { total: listed.shown.total, size: PAGE }),
    h(KnownLabels, {}),
    h(Viewer, { cursor }),
  );
}

/** @param {{ suggested: Suggested, classes?: string }} properties */
function ClassRow({ suggested: { label, total, items }, classes }) {
  const name = label ?? NO_CLASS;
  const href = linkTo("suggested", { label, classes });
  return h(
    "section.card.group-row",
    h(
      "div.row",
      h("div.naming", h("h2", name), h("span.muted", count(total, "file"))),
      h("a.button", { href, "aria-label": `Go through ${name}` }, "Go through"),
    ),
    h(Sample, { cards: items, href, name }),
  );
}

/** @param {import("../core/state.js").Visit} visit */
export function SuggestedFiles({ terms }) {
  const { label, classes } = terms;
  const wanted = { label, classes, offset: offsetAsked(), limit: CHOICE_SIZE };
  // A longer list waits too, or "Label" would take in files that nobody has looked at.
  const reply = useReply("suggestions/files", wanted, ({ items }) => [
    items.map((card) => `${keyOf(card)} ${isSure(card)}`).join(),
  ]);
  if (!reply.shown) return h(Waiting, reply);
  return h(Choosing, {
    back: { text: "Suggestions", href: linkTo("suggest", { classes }) },
    title: reply.shown.label ?? NO_CLASS,
    page: reply.shown,
    proposed: reply.shown.label,
    isChosenAtFirst: (card) => isSure(/** @type {SuggestedCard} */ (card)),
    noteFor: (card) => noteFor(/** @type {SuggestedCard} */ (card)),
    replace: false,
    reply,
  });
}

/** @param {SuggestedCard} card */
function noteFor({ label, confidence }) {
  return label === null ? "" : percent(confidence);
}
