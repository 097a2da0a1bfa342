// The files that could not be read, and why.

import { linkTo } from "../address.js";
import { get } from "../api.js";
import { fill, h, notice, telling, withCode } from "../dom.js";
import { count } from "../format.js";
import { pager } from "../pager.js";
import { onStatus } from "../status.js";

const PAGE = 200;

export async function skipped(root, terms, signal) {
  const offset = Number(terms.get("offset")) || 0;

  async function refresh() {
    const { total, files } = await get("skipped", { offset, limit: PAGE }, signal);
    const rows = files.map(({ path, reason }) =>
      h("li.about", h("strong", path), h("span.muted", reason)),
    );
    const list = [
      h(
        "p.muted",
        count(total, "file"),
        withCode(" could not be read. Mend or replace a file, then run `kinhash index`."),
      ),
      h("ul.card", rows),
      pager(offset, PAGE, total, (start) => linkTo("skipped", { offset: start })),
    ];
    const none = notice("Nothing was skipped", "Every picture and video could be read.");
    fill(root, h("div.page", h("h1", "Skipped files"), total ? list : none));
  }

  await refresh();
  onStatus((now, before) => now.commit !== before.commit && telling(refresh)(), signal);
}
