"""How an answer is edited on the page, worked out from its category's type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from avforge.categories import Category
from avforge.categories.category import Row


@dataclass(frozen=True, slots=True)
class SpanField:
    name: str
    start: str
    end: str
    """The keys that hold its times. A moment has one key for both."""


@dataclass(frozen=True, slots=True)
class Option:
    value: object
    text: str


@dataclass(frozen=True, slots=True)
class Shape:
    kind: Literal["value", "record", "records", "json"]
    """A bare value is edited as a record with the key `value`. `json` is typed out whole."""
    spans: Sequence[SpanField] = ()
    texts: Sequence[str] = ()
    options: Sequence[Option] = ()


def shape_of(category: Category[Any], row: Row) -> Shape:
    definitions = category.schema.get("$defs", {})

    def resolved(schema: Mapping[str, Any]) -> Mapping[str, Any]:
        found: Mapping[str, Any] = definitions.get(schema.get("$ref", "").split("/")[-1], schema)
        return found

    schema = resolved(category.schema)
    if values := schema.get("enum") or (schema.get("type") == "boolean" and [True, False]):
        texts = category.options(row) or [""] * len(values)
        return Shape("value", options=list(map(Option, values, texts)))
    if schema.get("type") == "number" and category.spans(0.0):
        return Shape("value", spans=[SpanField("moment", "value", "value")])
    if schema.get("type") == "string":
        return Shape("value", texts=["value"])

    many = schema.get("type") == "array"
    record = resolved(schema.get("items", {})) if many else schema
    types = {key: each.get("type") for key, each in record.get("properties", {}).items()}
    prefixes = (key.removesuffix("start") for key in types if key.endswith("start"))
    spans = [
        SpanField(prefix.rstrip("_") or "span", f"{prefix}start", f"{prefix}end")
        for prefix in prefixes
        if types[f"{prefix}start"] == types.get(f"{prefix}end") == "number"
    ]
    words = [key for key, kind in types.items() if kind == "string"]
    if not types or 2 * len(spans) + len(words) != len(types):
        return Shape("json")
    return Shape("records" if many else "record", spans, words)
