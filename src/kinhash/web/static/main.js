// Showing the view that the address names.

import { currentAddress } from "./address.js";
import { hasToken } from "./api.js";
import { fill, h, notice } from "./dom.js";
import { startHeader } from "./header.js";
import { refreshStatus, status } from "./status.js";
import { startUploads } from "./upload.js";
import { api } from "./views/api.js";
import { browse } from "./views/browse.js";
import { duplicates } from "./views/duplicates.js";
import { lessons } from "./views/lessons.js";
import { search } from "./views/search.js";
import { skipped } from "./views/skipped.js";
import { teach } from "./views/teach.js";

// A view is `async (root, terms, signal)`. It fills `root`, and stops when `signal` aborts.
const VIEWS = new Map(Object.entries({ api, browse, duplicates, lessons, search, skipped, teach }));
const main = document.querySelector("main");
let leaving = new AbortController();

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const { view, terms } = currentAddress();
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.dataset.views.split(" ").includes(view) ? "page" : null;
  }
  document.querySelector("dialog")?.close();
  const root = h("div.view", h("p.loading", "Loading…"));
  fill(main, root);
  try {
    if (!hasToken())
      throw new Error("Open the link that `kinhash serve` printed. It holds the token.");
    if (!status) await refreshStatus();
    document.title = `${status.name} · ${view} · kinhash`;
    await (VIEWS.get(view) ?? browse)(root, terms, signal);
  } catch (error) {
    if (signal.aborted) return;
    const ways = [
      h("button", { onclick: show }, "Try again"),
      h("a.button", { href: "#/" }, "All pictures"),
    ];
    fill(root, notice("That did not work", error.message, ways));
  }
}

startHeader();
startUploads();
addEventListener("hashchange", show);
show();
