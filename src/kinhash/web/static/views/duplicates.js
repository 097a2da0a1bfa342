// Groups of copies, side by side.

import { linkTo } from "../address.js";
import { get, post, request } from "../api.js";
import { fill, h, notice, progress, telling, toast, withCode } from "../dom.js";
import { bytes, count, factsOf } from "../format.js";
import { pager } from "../pager.js";
import { hasEnded, onStatus, refreshStatus, status } from "../status.js";
import { picture } from "../tile.js";
import { enlarge } from "../viewer.js";

const PAGE = 30;
const MOST_SHOWN = 60; // of one group

const find = telling(async () => {
  await post("duplicates");
  await refreshStatus();
});

const download = telling(async () => {
  const href = URL.createObjectURL(await (await request("duplicates.csv")).blob());
  h("a", { href, download: "duplicates.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
});

export async function duplicates(root, terms, signal) {
  const offset = Number(terms.get("offset")) || 0;
  const page = h("div.page.wide", { tabIndex: -1 });

  const keepApart = telling(async (cards) => {
    // An id that is named twice sets identical files apart, and more times add nothing.
    const twins = Map.groupBy(cards, ({ id }) => id);
    const named = [...twins.values()].flatMap((files) => files.slice(0, 2));
    const [items, versions] = ["id", "version"].map((key) => named.map((card) => card[key]));
    await post("not-duplicates", { items, versions });
    toast("Remembered, for identical files too. You can undo it under Lessons.");
    await refresh();
    page.focus({ preventScroll: true });
  });

  function group(cards) {
    const figure = (card, place) => {
      const image = Object.assign(picture(card), { loading: "lazy" });
      const canLeave = place > 0 && cards.length > 2;
      return h(
        "figure",
        h("button.thumb", { onclick: () => enlarge((index) => cards[index], place) }, image),
        place === 0 && h("span.badge", "Best"),
        h("figcaption.about", h("strong", card.path), h("span.muted", factsOf(card))),
        canLeave && h("button.quiet", { onclick: () => keepApart([cards[0], card]) }, "Not a copy"),
      );
    };
    const rest = cards.length > MOST_SHOWN ? "; the export lists them all" : "";
    const apart = h("button", { onclick: () => keepApart(cards) }, "Not duplicates");
    const heading = h("div.row", h("h2.grow", count(cards.length, "file") + rest), apart);
    return h(
      "section.card.group",
      heading,
      h("div.copies", cards.slice(0, MOST_SHOWN).map(figure)),
    );
  }

  function showProgress(job) {
    fill(
      page,
      h("h1", "Duplicates"),
      notice("Looking for copies", "You can go on searching meanwhile.", progress(job)),
    );
  }

  async function refresh() {
    const { job, total, groups, spare_bytes, is_stale } = await get(
      "duplicates",
      { offset, limit: PAGE },
      signal,
    );
    if (job.state === "running") return showProgress(job);
    const again = h("button", { onclick: find }, "Look again");
    const save = h("button", { onclick: download }, "Export CSV");
    const summary = `${count(total ?? 0, "group")}, with ${bytes(spare_bytes)} in spare copies.`;
    fill(
      page,
      h("div.row", h("h1.grow", "Duplicates"), h("div.row", again, total > 0 && save)),
      job.error && h("p.card.bad", withCode(job.error)),
      is_stale &&
        h("p.card", "The collection has changed since these were found. Look again to be sure."),
      total > 0 && h("p.muted", `${summary} kinhash never deletes or moves a file.`),
      total === 0 && notice("No duplicates", "No picture here is a copy of another."),
      groups.map(group),
      pager(offset, PAGE, total ?? 0, (start) => linkTo("duplicates", { offset: start })),
    );
  }

  onStatus((now, before) => {
    if (now.duplicates.state === "running") showProgress(now.duplicates);
    else if (hasEnded(now.duplicates, before.duplicates) || now.commit !== before.commit)
      telling(refresh)();
  }, signal);
  if (status.duplicates.state === "idle") await find();
  await refresh();
  fill(root, page);
}
