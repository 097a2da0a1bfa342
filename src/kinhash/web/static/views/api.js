// The HTTP API, drawn from its OpenAPI description.

import { get } from "../api.js";
import { fill, h, withCode } from "../dom.js";

export async function api(root, terms, signal) {
  const { paths, components } = await get("openapi.json", {}, signal);

  function shape(schema, depth = 0) {
    if (schema.$ref) {
      const name = schema.$ref.split("/").at(-1);
      return depth < 2 ? shape(components.schemas[name], depth + 1) : name;
    }
    if (schema.anyOf) return schema.anyOf.map((one) => shape(one, depth)).join(" | ");
    if (schema.items) return `[${shape(schema.items, depth)}]`;
    if (!schema.properties)
      return schema.contentMediaType || schema.format ? "file" : (schema.type ?? "");
    return `{ ${Object.entries(schema.properties)
      .map(([name, one]) => `${name}: ${shape(one, depth)}`)
      .join(", ")} }`;
  }

  const line = (name, text, note) =>
    h("p", h("b", name), " ", h("code", text), note && h("span.muted", withCode(` ${note}`)));
  const bodies = (name, content = {}) =>
    Object.entries(content).map(([type, { schema = {} }]) => line(name, shape(schema), type));

  function operation(path, method, { description, parameters = [], requestBody, responses }) {
    return h(
      "details.card",
      h(
        "summary",
        h("code", `${method.toUpperCase()} ${path}`),
        h("span.muted", withCode(description)),
      ),
      parameters.map((one) => line(one.name, shape(one.schema), one.description)),
      bodies("Takes", requestBody?.content),
      bodies("Returns", (responses[200] ?? responses[202]).content),
    );
  }

  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, facts]) => operation(path, method, facts)),
  );
  const example = `curl -H "Authorization: Bearer $KINHASH_TOKEN" ${location.origin}/api/openapi.json`;
  const intro = h(
    "p.muted",
    withCode("Every request needs the token from the link that `kinhash serve` printed."),
  );
  fill(
    root,
    h("div.page", h("h1", "HTTP API"), intro, h("p.card", h("code", example)), operations),
  );
}
