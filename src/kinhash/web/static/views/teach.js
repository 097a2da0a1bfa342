// One question after another: are these two alike?

import { get, post } from "../api.js";
import { fill, h, notice, telling } from "../dom.js";
import { count } from "../format.js";
import { learn } from "../header.js";
import { onStatus, refreshStatus, status } from "../status.js";
import { keyed, picture, pressesByKey } from "../tile.js";
import { sharpening } from "../viewer.js";

const BATCH = 10; // each batch is chosen in the light of the answers so far
const WORTH_LEARNING = 50;

export async function teach(root, terms, signal) {
  const [pair, tally] = [h("div.pair"), h("p.muted.tally", { role: "status" })];
  const past = [];
  let waiting = [];
  let isBusy = false;
  let nUnlearnt = 0;

  const control = (selector, key, label, action) =>
    keyed(
      selector,
      key,
      label,
      telling(() => alone(action)),
      label,
      h("kbd", key.toUpperCase()),
    );
  const controls = h(
    "div.row.answers",
    control("button.alike", "a", "Alike", () => answer(true)),
    control("button.unlike", "u", "Unlike", () => answer(false)),
    control("button", "s", "Skip", () => answer(null)),
    control("button.quiet", "z", "Take back", takeBack),
  );

  /** A second press must not answer a question that has not been seen. */
  async function alone(action) {
    if (isBusy) return;
    isBusy = true;
    await action().finally(() => (isBusy = false));
  }

  async function store({ a, b }, similar) {
    try {
      await post("marks", { a: a.id, b: b.id, similar, versions: [a.version, b.version] });
    } catch (error) {
      if (error.status === 404) {
        waiting = []; // a picture has gone, or its id means another
        await ask();
      }
      throw error;
    }
  }

  async function answer(similar) {
    const [question] = waiting;
    if (!question) return ask();
    if (similar !== null) await store(question, similar);
    waiting.shift();
    past.push({ question, similar });
    nUnlearnt += similar !== null;
    await ask();
    refreshStatus();
  }

  async function takeBack() {
    if (!past.length) return;
    const { question, similar } = past.at(-1);
    if (similar !== null) await store(question, null);
    past.pop();
    nUnlearnt = Math.max(nUnlearnt - (similar !== null), 0);
    waiting.unshift(question);
    await ask();
  }

  async function ask() {
    if (!waiting.length) waiting = await get("questions", { count: BATCH }, signal);
    const [question, next] = waiting;
    const figure = (card) => h("figure", sharpening(card), h("figcaption", card.path));
    const nothing = notice(
      "Nothing to ask",
      "Every pair has an answer, or there are too few pictures.",
    );
    fill(pair, question ? [question.a, question.b].map(figure) : nothing);
    if (next) for (const card of [next.a, next.b]) picture(card); // fetched ahead
    drawTally();
  }

  function drawTally() {
    const nSaved = past.filter(({ similar }) => similar !== null).length;
    const isDue = nUnlearnt >= WORTH_LEARNING && status.learning.state !== "running";
    const advice =
      "Answer by what you want a search to find. Learn now and then, for sharper questions.";
    const reminder = isDue && h("button.primary", { onclick: learn }, "Learn from them");
    fill(tally, nSaved ? `${count(nSaved, "answer")} saved. ` : advice, reminder);
  }

  await ask();
  const page = h(
    "div.teaching",
    { tabIndex: -1 },
    h("h1", "Are these two alike?"),
    pair,
    controls,
    tally,
  );
  fill(root, pressesByKey(page));
  page.focus();
  onStatus((now, before) => {
    if (now.learning.run === before.learning.run && now.commit === before.commit) return;
    nUnlearnt = 0;
    waiting.splice(1);
    drawTally();
    page.focus();
  }, signal);
}
