// Searching by a picture that is chosen, dropped or pasted.

import { currentAddress, go } from "./address.js";
import { post } from "./api.js";
import { telling, toast } from "./dom.js";
import { bytes } from "./format.js";
import { status } from "./status.js";

const searchBy = telling(async (file) => {
  if (!file) return;
  if (file.size > status?.most_upload_bytes) {
    throw new Error(`${file.name} is larger than the limit of ${bytes(status.most_upload_bytes)}.`);
  }
  toast(`Looking at ${file.name}…`);
  const form = new FormData();
  form.append("image", file);
  const { upload } = await post("search", form, { k: 1 });
  document.querySelector("#toasts").replaceChildren();
  go("search", { upload, under: currentAddress().terms.get("under") });
});

export function startUploads() {
  const chooser = document.querySelector("#file");
  document.querySelector("#upload").onclick = () => chooser.click();
  chooser.onchange = () => {
    searchBy(chooser.files[0]);
    chooser.value = "";
  };
  addEventListener("paste", (event) => searchBy(event.clipboardData.files[0]));

  const showTarget = (isShown) => document.body.classList.toggle("dropping", isShown);
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    showTarget(true);
  });
  addEventListener("dragleave", (event) => event.relatedTarget || showTarget(false));
  addEventListener("drop", (event) => {
    event.preventDefault();
    showTarget(false);
    searchBy(event.dataTransfer.files[0]);
  });
}
