// Building elements. Strings only ever become text, so no name can be markup.

/** `h("a.quiet", {href, onclick, "aria-label": "…"}, ...children)`; the properties are optional. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, rest);
}

/** Replace an element's children. Lists are flattened, and what is false is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export function notice(title, advice, ...actions) {
  return h("div.notice", h("h2", title), advice && h("p", withCode(advice)), actions);
}

/** Messages put commands between backticks. */
export function withCode(text) {
  return text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));
}

export function progress({ stage, done, total }) {
  const bar = h("progress", { "aria-label": stage });
  if (total) Object.assign(bar, { max: total, value: done });
  const count = total ? ` ${done.toLocaleString()} of ${total.toLocaleString()}` : "…";
  return h("div.progress", h("span", stage + count), bar);
}

export function toast(text, kind = "plain") {
  const note = h(`div.toast.${kind}`, { onclick: () => note.remove() }, withCode(text));
  fill(document.querySelector("#toasts"), note);
  setTimeout(() => note.remove(), kind === "error" ? 12000 : 4000);
}

/** A handler whose failure is told to the user. */
export function telling(action) {
  return async (...values) => {
    try {
      await action(...values);
    } catch (error) {
      if (error.name !== "AbortError") toast(error.message, "error");
    }
  };
}

/** The key pressed, unless it is part of the browser's own shortcuts. */
export function plainKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return "";
  return event.key.length === 1 ? event.key.toLowerCase() : event.key;
}
