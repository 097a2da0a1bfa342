// Requests, and the addresses of pictures.

import { state } from "./state.js";

/** @import { Card, Routes, Terms } from "../types.js" */

let offeredToken = new URLSearchParams(location.search).get("token");

/** A refusal by the server. The status is 0 where it did not answer. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Unlike a cookie, this storage belongs to one port. A tab takes up a newer link's token too. */
export function token() {
  return offeredToken ?? localStorage.getItem("token") ?? "";
}

/** A link's token is kept only once it has worked, so that no other site can replace it. */
export function keepToken() {
  if (offeredToken) localStorage.setItem("token", offeredToken);
  offeredToken = null;
}

/** @param {Terms} [terms] */
export function queryOf(terms = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(terms)) {
    if ((value ?? "") !== "") query.set(name, String(value));
  }
  return query.size ? `?${query}` : "";
}

/**
 * @param {string} path
 * @param {Terms} [terms]
 * @param {RequestInit} [options]
 */
export async function request(path, terms, options = {}) {
  const headers = { Authorization: `Bearer ${token()}`, ...options.headers };
  const answer = await fetch(`/api/${path}${queryOf(terms)}`, { ...options, headers }).catch(() => {
    throw new Refusal("The server does not answer. Is `kinhash serve` still running?", 0);
  });
  if (answer.ok) return answer;
  const { detail } = await answer.json().catch(() => ({}));
  throw new Refusal(detail ?? `The server answered with status ${answer.status}.`, answer.status);
}

/**
 * @template {keyof Routes} P
 * @param {P} path
 * @param {Terms} [terms]
 * @returns {Promise<Routes[P]>}
 */
export async function get(path, terms) {
  const answer = await request(path, terms);
  return answer.json();
}

/**
 * @param {Card} card
 * @param {"thumbnail" | "large" | "file"} form
 */
export function urlOf(card, form) {
  return `/api/items/${card.id}/${form}?v=${card.version}&key=${state.status?.media_key}`;
}

/**
 * @param {string} upload
 * @param {"thumbnail" | "large"} [size]
 */
export function uploadUrl(upload, size = "thumbnail") {
  return `/api/uploads/${encodeURIComponent(upload)}/${size}?key=${state.status?.media_key}`;
}

/**
 * Make `work` run once at a time, so that no reply can overtake another. Calls during a run
 * share the next one, so each call's promise stands for a run that began after it.
 * @param {() => Promise<void>} work It must not fail.
 */
export function inTurn(work) {
  let last = Promise.resolve();
  let isWaiting = false;
  return () => {
    if (!isWaiting) {
      isWaiting = true;
      last = last.then(() => {
        isWaiting = false;
        return work();
      });
    }
    return last;
  };
}
