// Searching by a picture that is chosen, dropped or pasted, or by a video's frame.

import { h } from "../core/dom.js";
import { bytes } from "../core/format.js";
import { goWhenReady, linkTo } from "../core/history.js";
import { request } from "../core/server.js";
import { say, state, telling } from "../core/state.js";
import { useRef } from "../vendor/hooks.js";

/** @import { Card } from "../types.js" */

/**
 * @param {string} name
 * @param {Promise<Response>} answer It names the upload.
 * @param {import("../types.js").Terms} [terms] Further terms of the search.
 */
async function searchByUpload(name, answer, terms) {
  const message = { text: `Looking at ${name}…` };
  say(message);
  const link = answer
    .then((response) => response.json())
    .then(({ upload }) => linkTo("search", { upload, ...terms }));
  await goWhenReady(link);
  if (state.message === message) say(null);
}

/** @param {File} file */
async function post(file) {
  const limit = state.status?.most_upload_bytes ?? Infinity;
  if (file.size > limit) {
    throw new Error(`${file.name} is larger than the limit of ${bytes(limit)}.`);
  }
  // A folder looks like a file until it is read, and a request would fail without a cause.
  const content = await file.arrayBuffer().catch(() => {
    throw new Error(
      `${file.name} is a folder, or cannot be read. Drop one picture to search by it. ` +
        "To add pictures, put them in the collection's folder and press Update.",
    );
  });
  const body = new FormData();
  body.append("image", new Blob([content]), file.name);
  return request("search", { k: 1 }, { method: "POST", body });
}

/** It searches the whole collection, whichever folder is open. */
const searchByFile = telling((/** @type {FileList | null | undefined} */ files) => {
  const file = files?.[0];
  return file && searchByUpload(file.name, post(file));
});

/**
 * @param {Card} card
 * @param {number} time
 * @param {string} [box] The part of the frame to look for.
 */
function keepAndSearch(card, time, box) {
  const terms = { time, v: card.version, path: card.path };
  const answer = request(`items/${card.id}/frame`, terms, { method: "POST" });
  return searchByUpload("that frame", answer, { box, under: state.visit.terms.under });
}

export const searchByFrame = telling(keepAndSearch);

export function UploadButton() {
  const chooser = useRef(/** @type {HTMLInputElement | null} */ (null));
  function onChange() {
    if (!chooser.current) return;
    searchByFile(chooser.current.files);
    chooser.current.value = "";
  }
  const onClick = () => chooser.current?.click();
  return [
    h("button", { onClick, title: "Search by a picture. You can drop or paste one too" }, "Upload"),
    h("input", { id: "file", type: "file", hidden: true, ref: chooser, onChange }),
  ];
}

export function startUploads() {
  const { classList } = document.body;
  addEventListener("paste", (event) => searchByFile(event.clipboardData?.files));
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    classList.add("dropping");
  });
  addEventListener("dragleave", (event) => event.relatedTarget || classList.remove("dropping"));
  addEventListener("drop", (event) => {
    event.preventDefault();
    classList.remove("dropping");
    searchByFile(event.dataTransfer?.files);
  });
}
