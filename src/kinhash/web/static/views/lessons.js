// What has been taught, what learning gained, and undoing it.

import { get, post } from "../api.js";
import { fill, h, notice, telling, withCode } from "../dom.js";
import { count } from "../format.js";
import { learn } from "../header.js";
import { hasEnded, onStatus, refreshStatus, status } from "../status.js";

export async function lessons(root, terms, signal) {
  async function refresh() {
    const [{ job, report, lessons }, info] = await Promise.all([
      get("learning", {}, signal),
      get("info", {}, signal),
    ]);
    const isBusy = job.state === "running";
    const learnButton = h("button.primary", { onclick: learn, disabled: isBusy }, "Learn now");
    const start = h("a.button.primary", { href: "#/teach" }, "Answer some questions");
    const weights = info.view_weights.map((weight, view) => meter(info.features[view], weight));
    const page = h(
      "div.page",
      h("h1", "Lessons"),
      job.error && h("p.card.bad", withCode(job.error)),
      !info.up_to_date &&
        h("section.card.row", h("span.grow", "Some marks have not been learnt yet."), learnButton),
      report && job.state === "done" && outcome(report),
      weights.length > 0 && h("section.card", h("h2", "View weights"), weights),
      lessons.length
        ? h(
            "section.card",
            h("h2", "In force"),
            lessons.toReversed().map((one) => row(one, isBusy)),
          )
        : notice(
            "Nothing has been taught",
            "Mark search results alike or unlike, then press Learn.",
            start,
          ),
    );
    fill(root, page);
  }

  await refresh();
  onStatus((now, before) => {
    const hasChanged = ["commit", "up_to_date"].some((name) => now[name] !== before[name]);
    const hasRun =
      now.learning.run !== before.learning.run || hasEnded(now.learning, before.learning);
    if (hasChanged || hasRun) telling(refresh)();
  }, signal);
}

const listed = (...counts) =>
  counts
    .filter(([n]) => n)
    .map(([n, noun]) => count(n, noun))
    .join(" and ");

function meter(name, value, selector = "div.meter") {
  return h(
    selector,
    h("span", name),
    h("progress", { value, "aria-label": name }),
    h("b", value.toFixed(3)),
  );
}

function outcome({ lesson, labels, pairs, quality, is_taught }) {
  const measures = quality.map(({ measure, held_out, before, after }) => [
    h("h3", `Measured by ${measure}, on ${held_out.toLocaleString()} held out`),
    meter("Before", before, "div.meter.before"),
    meter("After", after),
  ]);
  const hasAny = labels + pairs > 0;
  return h(
    "section.card.outcome",
    h("h2", lesson ? `Took back lesson ${lesson.number}` : "What learning gained"),
    h("p.muted", `Learnt from ${listed([pairs, "pair"], [labels, "labelled item"]) || "nothing"}.`),
    measures,
    hasAny &&
      !quality.length &&
      h(
        "p",
        "That is too little to hold some out and measure the gain. That takes about 15 answers.",
      ),
    hasAny &&
      !is_taught &&
      h("p", "It shows nothing to gain yet, so the ranking of unmarked pictures is unchanged."),
  );
}

function row({ number, time, source, labels, pairs, not_duplicates }, isBusy) {
  const held = listed([pairs, "answer"], [labels, "label"], [not_duplicates, "separated pair"]);
  const onclick = telling(async () => {
    const isLarge = labels + pairs > 100;
    if (isLarge && !confirm(`Take back ${held} from ${status.name}?`)) return;
    await post("undo", null, { lesson: number });
    await refreshStatus();
  });
  const about = [
    h("strong", held || "Answers taken back"),
    h("span.muted", `${source} · ${new Date(time).toLocaleString()}`),
  ];
  const undo = h(
    "button",
    { onclick, disabled: isBusy, "aria-label": `Undo lesson ${number}` },
    "Undo",
  );
  return h("div.row.lesson", h("span.muted", `${number}`), h("div.about.grow", about), undo);
}
