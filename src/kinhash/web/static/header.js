// What every view shares: the theme, the Learn button and the line that shows background work.

import { go } from "./address.js";
import { post } from "./api.js";
import { fill, h, progress, telling, toast, withCode } from "./dom.js";
import { hasEnded, onStatus, refreshStatus } from "./status.js";

export const learn = telling(async () => {
  await post("learn");
  await refreshStatus();
});

export function startHeader() {
  const { dataset } = document.documentElement;
  dataset.theme = localStorage.getItem("theme") ?? "";
  document.querySelector("#theme").onclick = () => {
    const isDark = dataset.theme
      ? dataset.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.setItem("theme", (dataset.theme = isDark ? "light" : "dark"));
  };

  const button = document.querySelector("#learn");
  const activity = document.querySelector("#activity");
  let isDue = false;
  let hasNews = false;
  // With nothing new to learn, the button leads to what has been learnt.
  button.onclick = () => (isDue ? learn() : go("lessons"));

  function draw(...content) {
    activity.hidden = !fill(activity, content).hasChildNodes();
  }

  function forgetNews() {
    if (hasNews) draw();
    hasNews = false;
  }

  addEventListener("hashchange", forgetNews);
  onStatus((now, before) => {
    const isLearning = now.learning.state === "running";
    isDue = !now.up_to_date;
    button.disabled = isLearning;
    button.classList.toggle("primary", isDue);
    if (hasEnded(now.learning, before.learning)) {
      if (now.learning.error) toast(now.learning.error, "error");
      hasNews = !now.learning.error && !location.hash.startsWith("#/lessons");
    }
    if (now.trouble) draw(h("span.bad", withCode(now.trouble)));
    else if (isLearning) draw(progress(now.learning));
    else if (hasNews) {
      const close = h("button.quiet", { onclick: forgetNews, "aria-label": "Dismiss" }, "✕");
      draw("Learning has finished.", h("a", { href: "#/lessons" }, "See what it gained"), close);
    } else
      draw(
        !now.complete &&
          h(
            "span",
            withCode("Indexing is under way, or was interrupted. `kinhash index` finishes it."),
          ),
      );
  });
}
