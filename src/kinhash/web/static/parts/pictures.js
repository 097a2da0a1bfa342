// One picture: plain, sharpening, described, or as a button.

import { h } from "../core/dom.js";
import { factsOf } from "../core/format.js";
import { linkTo } from "../core/history.js";
import { urlOf } from "../core/server.js";
import { state } from "../core/state.js";
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { Boxed } from "./boxes.js";

/** @import { Card } from "../types.js" */

/**
 * Identical files share an id, and the moments of a video share a path.
 * @param {Card} card
 */
export function keyOf(card) {
  return `${card.id}/${card.version}/${card.path}`;
}

/**
 * A search by this very file, in the folder that is open.
 * @param {Card} card
 * @param {string} [box] The part of it to look for.
 */
export function searchLink({ id, path, version }, box) {
  return linkTo("search", { like: id, path, version, box, under: state.visit.terms.under });
}

/** @param {{ card: Card, loading?: "lazy" }} properties */
export function Thumbnail({ card, loading }) {
  const image = useRef(/** @type {HTMLImageElement | null} */ (null));
  useLayoutEffect(() => {
    const element = image.current;
    return () => element?.removeAttribute("src"); // gives up a download that is under way
  }, []);
  if (card.kind === "vector") return h("span.vector-id", card.path);
  const src = urlOf(card, "thumbnail");
  return h("img", {
    ref: image,
    loading,
    src,
    alt: card.path,
    draggable: false,
    decoding: "async",
  });
}

/**
 * A thumbnail fills its square, unless it has a box to show.
 * @param {{ card: Card, loading?: "lazy" }} properties
 */
export function BoxedThumbnail({ card, loading }) {
  const picture = h(Thumbnail, { card, loading });
  return card.box ? h(Boxed, { box: card.box }, picture) : picture;
}

/**
 * The thumbnail is at hand, so it stands in until the large picture has come.
 * @param {{ card: Card }} properties
 */
export function Sharpening({ card }) {
  const large = urlOf(card, "large");
  const [loaded, setLoaded] = useState("");
  if (card.kind === "vector") return h(Thumbnail, { card });
  const isSharp = loaded === large;
  const onLoad = () => setLoaded(large);
  return [
    !isSharp && h(Thumbnail, { key: keyOf(card), card }),
    h("img", { key: large, src: large, alt: card.path, hidden: !isSharp, onLoad }),
  ];
}

/** @param {{ card: Card, children?: import("../vendor/preact.js").ComponentChildren }} properties */
export function About({ card, children }) {
  return h("div.about", h("strong", card.path), h("span.muted", factsOf(card)), children);
}

/** @param {{ card: Card, label: string, onClick: () => void }} properties */
export function PictureButton({ card, label, onClick }) {
  const name = `${label}: ${card.path}`;
  const picture = h(BoxedThumbnail, { card, loading: "lazy" });
  return h("button.thumb", { onClick, title: name, "aria-label": name }, picture);
}
