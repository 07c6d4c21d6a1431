"""The base of everything that users write in a manifest, and its error messages."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeAlias, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    PositiveFloat,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from avforge.core.errors import InputError, suggest


class Section(BaseModel):
    """A frozen mapping of known keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                context = {"key": str(key), "hint": suggest(str(key), cls.model_fields)}
                raise PydanticCustomError("unknown_key", "unknown key. {hint}", context)
        return given


class Settings(Section):
    """Thresholds. The defaults are the strict rules, and a preset overrides some of them."""

    presets: ClassVar[Mapping[str, Mapping[str, object]]] = {}


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("write the lower bound first")
    return bounds


Range: TypeAlias = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_ordered)]

S = TypeVar("S", bound=Section)


def parse_section(section: type[S], given: object, *, file: Path, at: tuple[str, ...] = ()) -> S:
    try:
        return section.model_validate(given)
    except ValidationError as error:
        faults = error.errors()
        # A list whose entries failed is also reported as too short.
        faults = [fault for fault in faults if fault["type"] != "too_short"] or faults
        raise InputError("\n".join(_describe(file, at, fault) for fault in faults)) from None


def first_fault(error: ValidationError) -> str:
    """For what programs write, where one fault is enough to go by."""
    fault = error.errors()[0]
    return ": ".join([*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")])


def _describe(file: Path, at: tuple[str, ...], fault: ErrorDetails) -> str:
    context = fault.get("ctx", {})
    steps = [*at, *fault["loc"], *([context["key"]] if "key" in context else [])]
    field = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in steps if s != "[key]")
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "literal_error":
        valid = re.findall(r"'([^']*)'", context["expected"])
        message = f"{fault['input']!r} is not known. {suggest(str(fault['input']), valid)}"
    elif fault["type"] in ("model_type", "dict_type"):
        message = "expected keys and values"
    elif fault["type"] == "tuple_type":
        message = "expected a list, such as [a, b]"
    return f"{file}: {field.lstrip('.') or 'top level'}: {message}"
