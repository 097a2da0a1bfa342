// Links to the neighbouring pages of a long list.

import { h } from "./dom.js";

export function pager(offset, size, total, linkFor) {
  if (!offset && total <= size) return null;
  const link = (start, text) => h("a.button", { href: linkFor(start) }, text);
  return h(
    "div.row.pager",
    offset > 0 && link(Math.max(offset - size, 0), "← Previous"),
    h("span.muted", `Page ${Math.floor(offset / size) + 1} of ${Math.ceil(total / size)}`),
    offset + size < total && link(offset + size, "Next →"),
  );
}
