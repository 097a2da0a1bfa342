// The address holds all that a view shows, so that back, forward and reload work.

import { queryOf } from "./api.js";

export const linkTo = (view, values) => `#/${view}${queryOf(values)}`;

export function go(view, values) {
  location.hash = linkTo(view, values);
}

export function currentAddress() {
  const [view, query] = location.hash.replace(/^#\/?/, "").split("?");
  return { view: view || "browse", terms: new URLSearchParams(query) };
}

/** Keep something, such as the place in a grid, with this entry of the history. */
export function remember(values) {
  history.replaceState({ ...history.state, ...values }, "");
}
