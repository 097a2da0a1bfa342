// The server's state, asked for again and again: that is how a concurrent index is noticed.

import { get, signedIn } from "./api.js";

const RESTING_MS = 2000;
const WORKING_MS = 300;
const changes = new EventTarget();
let timer;
let newest = 0;

export let status = null;

/** Call `listener(now, before)` after each change, until `signal` aborts. */
export function onStatus(listener, signal) {
  changes.addEventListener("change", ({ detail }) => listener(status, detail), { signal });
}

export async function refreshStatus() {
  const turn = ++newest;
  clearTimeout(timer);
  try {
    const now = await get("status");
    if (turn === newest || !status) announce(now);
  } catch (error) {
    if (!status) throw error;
    if (turn === newest) announce({ ...status, trouble: error.message });
  }
  if (turn !== newest) return;
  const isWorking = [status.learning, status.duplicates].some((job) => job.state === "running");
  timer = setTimeout(() => document.hidden || refreshStatus(), isWorking ? WORKING_MS : RESTING_MS);
}

export function hasEnded(job, before) {
  return (
    job.state !== "running" && job.run > 0 && (before.state === "running" || before.run !== job.run)
  );
}

function announce(now) {
  const before = status;
  status = now;
  signedIn(now.media_key);
  if (JSON.stringify(now) !== JSON.stringify(before)) {
    changes.dispatchEvent(new CustomEvent("change", { detail: before ?? now }));
  }
}

document.addEventListener("visibilitychange", () => status && !document.hidden && refreshStatus());
