// Talking to the server.

// Unlike a cookie, this storage belongs to one port. The token leaves the address at once.
const given = new URLSearchParams(location.search).get("token");
if (given) history.replaceState(history.state, "", `/${location.hash}`);
const token = given ?? localStorage.getItem("token");

let mediaKey = "";
export const hasToken = () => token !== null;

/** The token is kept only once it has worked, so that no other site's link can replace it. */
export function signedIn(key) {
  if (!mediaKey) localStorage.setItem("token", token);
  mediaKey = key;
}

/** A list repeats its name, and an empty value is left out. */
export function queryOf(values = {}) {
  const pairs = Object.entries(values).flatMap(([name, some]) =>
    [some].flat().map((v) => [name, v]),
  );
  const query = String(new URLSearchParams(pairs.filter(([, value]) => (value ?? "") !== "")));
  return query && `?${query}`;
}

export async function request(path, query, options = {}) {
  const headers = { Authorization: `Bearer ${token}`, ...options.headers };
  const answer = await fetch(`/api/${path}${queryOf(query)}`, { ...options, headers }).catch(
    (error) => {
      if (error.name === "AbortError") throw error;
      throw new Error("The server does not answer. Is `kinhash serve` still running?");
    },
  );
  if (answer.ok) return answer;
  const { detail } = await answer.json().catch(() => ({}));
  const { status } = answer;
  throw Object.assign(new Error(detail ?? `The server answered with status ${status}.`), { status });
}

export const get = async (path, query, signal) => (await request(path, query, { signal })).json();

export async function post(path, content, query) {
  const isJson = content && !(content instanceof FormData);
  const headers = isJson ? { "Content-Type": "application/json" } : {};
  const body = isJson ? JSON.stringify(content) : content;
  return (await request(path, query, { method: "POST", headers, body })).json();
}

/** `form` is "thumbnail", "large" or "file". */
export const urlOf = (card, form) =>
  `/api/items/${card.id}/${form}?v=${card.version}&key=${mediaKey}`;
export const uploadUrl = (upload) =>
  `/api/uploads/${encodeURIComponent(upload)}/thumbnail?key=${mediaKey}`;
