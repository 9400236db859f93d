// The API's page: each operation of openapi.json, with a form to try it.
import { fill, h, table } from "./dom.js";

const page = document.querySelector("main");
const answer = await fetch("openapi.json");
const schema = await answer.json();

const resolved = (type) => (type?.$ref ? schema.components.schemas[type.$ref.split("/").at(-1)] : type);
const prose = (text = "") => text.split("`").map((part, at) => (at % 2 ? h("code", null, part) : part));

/** A type in a line, or with `indent` an object's fields one below the other. */
function spelled(given, indent = null) {
  const type = resolved(given) ?? {};
  if (type.anyOf) return type.anyOf.map((one) => spelled(one, indent)).join(" | ");
  if (type.enum) return type.enum.join(" | ");
  if (type.type === "array") return `[${(type.prefixItems ?? [type.items]).map((one) => spelled(one, indent)).join(", ")}]`;
  if (!type.properties || indent === null) return type.properties ? type.title : (type.type ?? "any");
  const fields = Object.entries(type.properties).map(([name, one]) => `${indent}  ${name}: ${spelled(one, `${indent}  `)}\n`);
  return `{\n${fields.join("")}${indent}}`;
}

function row(name, type, description, required, input) {
  return h("tr", null, h("td.whole", null, h("code", null, name), required && " *"), h("td.muted", null, spelled(type)), h("td", null, prose(description)), h("td", null, input));
}

function operation({ path, method, description, parameters = [], requestBody, responses }) {
  const inputs = parameters.map(({ name, required, schema: type }) => h("input", { required, "aria-label": name, placeholder: `${type.default ?? ""}` }));
  const json = requestBody?.content["application/json"]?.schema;
  const { properties = {}, required = [] } = resolved(json?.anyOf?.[0] ?? json) ?? {};
  const blank = Object.fromEntries(required.map((name) => [name, properties[name].type === "array" ? [] : ""]));
  const body = json ? h("textarea", { rows: 5, "aria-label": "Body" }, JSON.stringify(blank, null, 2)) : requestBody && h("input", { type: "file", "aria-label": "Body" });
  const returns = responses[200]?.content?.["application/json"]?.schema;
  const output = h("pre", { hidden: !returns }, spelled(returns, ""));

  async function send(event) {
    event.preventDefault();
    const given = (place) => parameters.flatMap((one, at) => (one.in === place && inputs[at].value ? [[one.name, inputs[at].value]] : []));
    const filled = given("path").reduce((text, [name, value]) => text.replace(`{${name}}`, encodeURIComponent(value)), path);
    const headers = [...given("header"), ...(json ? [["Content-Type", "application/json"]] : [])];
    const response = await fetch(`..${filled}?${new URLSearchParams(given("query"))}`, { method, headers, body: json ? body.value : body?.files[0] });
    const type = response.headers.get("Content-Type") ?? "";
    const text = type.includes("json") ? JSON.stringify(await response.json(), null, 2) : type.startsWith("text") ? await response.text() : type;
    fill(output, `${response.status}\n${text.slice(0, 50000)}`).hidden = false;
  }

  const rows = [
    ...parameters.map((one, at) => row(one.name, one.schema, one.description, one.required, inputs[at])),
    ...Object.entries(properties).map(([name, type]) => row(name, type, type.description, required.includes(name), h("span.muted", null, "in the body"))),
  ];
  const verb = h(`span.badge${{ GET: ".good", DELETE: ".bad" }[method] ?? ""}`, null, method);
  const summary = h("summary", null, verb, h("code", null, path), h("span.muted.clip", null, prose(description)));
  const form = h("form", { onsubmit: send }, h("p", null, prose(description)), rows.length > 0 && table([], rows), body, h("button.primary", null, "Send"), output);
  return h("details.card", null, summary, form);
}

if (answer.ok) {
  const operations = Object.entries(schema.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, rest]) => ({ ...rest, path, method: method.toUpperCase() })),
  );
  page.append(h("p.muted", null, prose(schema.info.description)));
  for (const [topic, own] of Map.groupBy(operations, ({ tags }) => tags[0])) page.append(h("h2", null, topic), ...own.map(operation));
} else {
  page.append(h("p.empty", null, prose(schema.detail)));
}
