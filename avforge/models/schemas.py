"""A form's JSON schema, with only what constrains a reply, and spelt in one way.

pydantic's own holds docstrings and class names, and its spelling changes between versions.
"""

from functools import cache
from typing import Any, TypeAlias

import orjson

from avforge.core.forms import Form

Json: TypeAlias = dict[str, Any]

_BOUNDS = "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"
_PLAIN = (
    "type",
    "pattern",
    "format",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
)


@cache
def schema_of(form: type[Form]) -> Json:
    schema = form.model_json_schema()
    return bare(schema, schema.get("$defs", {}))


def bare(schema: Json, definitions: Json) -> Json:
    def inner(each: Json) -> Json:
        return bare(each, definitions)

    if "$ref" in schema:
        named = definitions[schema["$ref"].rpartition("/")[2]]
        return inner(named | {key: value for key, value in schema.items() if key != "$ref"})
    if len(schema.get("allOf", ())) == 1:
        return inner(schema["allOf"][0] | {k: v for k, v in schema.items() if k != "allOf"})

    kept = {key: schema[key] for key in _PLAIN if key in schema}
    kept |= {key: _number(schema[key]) for key in _BOUNDS if key in schema}
    if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
        kept["enum"] = sorted(choices, key=orjson.dumps)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        kept["anyOf"] = sorted(map(inner, options), key=orjson.dumps)
    if "prefixItems" in schema:
        kept["prefixItems"] = [inner(each) for each in schema["prefixItems"]]
    if "properties" in schema:
        # Their order counts: a model writes them in it.
        kept["properties"] = {name: inner(each) for name, each in schema["properties"].items()}
        kept["required"] = sorted(schema.get("required", ()))
    for key in "items", "additionalProperties":
        if (rest := schema.get(key, True)) not in (True, {}):
            kept[key] = rest and inner(rest)
    return kept


def _number(bound: float) -> float:
    return int(bound) if bound == int(bound) else bound
