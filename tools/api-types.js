// Writes the browser code's types of the REST API, from the OpenAPI schema on standard input.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";

// A field's title would become a type of its own, listed keys would each become optional, and the compiler
// knows only the older spelling of tuples.
function plain(key, value) {
  if (key === "propertyNames" || (key === "title" && typeof value === "string")) return undefined;
  return value?.prefixItems ? { ...value, items: value.prefixItems } : value;
}

const schema = readFileSync(0, "utf8").replaceAll("#/components/schemas/", "#/$defs/");
const types = await compile(
  { type: "object", $defs: JSON.parse(schema, plain).components.schemas },
  "Schema",
  {
    additionalProperties: false,
    bannerComment: "",
    unreachableDefinitions: true,
  },
);

mkdirSync("build", { recursive: true });
writeFileSync("build/api.d.ts", `declare namespace Api {\n${types}}\n`);
