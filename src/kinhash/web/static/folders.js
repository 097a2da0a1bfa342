// Choosing a folder: those above the present one as links, and those in it as a menu.

import { get } from "./api.js";
import { h, telling } from "./dom.js";
import { nameOf } from "./format.js";
import { status } from "./status.js";

/** `linkFor(folder)` gives the address of the present view in another folder. */
export function folderPicker(under, linkFor, signal) {
  const names = under ? under.split("/") : [];
  const trail = [status.name || "All", ...names].map((name, depth) => [
    depth > 0 && h("span.muted", "/"),
    h("a", { href: linkFor(names.slice(0, depth).join("/")) }, name),
  ]);
  const picker = h("div.folders", trail);
  telling(async () => {
    const folders = await get("folders", { under }, signal);
    if (!folders.length) return;
    const options = folders.map(({ path, items }) =>
      h("option", { value: path }, `${nameOf(path)} (${items.toLocaleString()})`),
    );
    const onchange = (event) => (location.hash = linkFor(event.target.value));
    // On a closed menu, an arrow would choose the first folder and leave at once.
    const onkeydown = (event) => {
      if (!["ArrowDown", "ArrowUp"].includes(event.key) || !event.target.showPicker) return;
      event.preventDefault();
      event.target.showPicker();
    };
    const prompt = h("option", { value: under }, "All folders");
    picker.append(
      h("span.muted", "/"),
      h("select", { onchange, onkeydown, "aria-label": "Folder" }, prompt, options),
    );
  })();
  return picker;
}
