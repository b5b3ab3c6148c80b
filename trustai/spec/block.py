"""What every block of settings has in common."""

import operator
from collections.abc import Iterator
from functools import reduce
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler, GetPydanticSchema, model_validator
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

S = TypeVar("S", bound="Spec")

SCALARS = frozenset({str, int, float, bool, type(None)})

NOT_IN_KEY = "not in key"
"""Annotates a setting that cannot change a result, and so stays out of stage keys."""

LOOSE = "<loose keys>"
"""Lists the keys of a block that were written with another `kind` in mind; see `changes.assign`."""


class Spec(BaseModel):
    """Immutable settings. Unknown keys are errors, and `true` or "3" never passes as a number."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        validate_default=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, value: Any) -> Any:
        """Pydantic's own error does not say which keys there are."""
        if not isinstance(value, dict):
            return value
        for key in value:
            if key not in cls.model_fields and key != LOOSE:
                raise PydanticCustomError("unknown_key", "unknown key", {"key": key, "known": list(cls.model_fields)})
        return {key: item for key, item in value.items() if key != LOOSE}

    def find(self, kind: type[S] | tuple[type[S], ...]) -> Iterator[tuple[tuple[str | int, ...], S]]:
        """The outermost blocks of a type inside this one, each with its location."""
        for name, value in vars(self).items():
            if type(value) in SCALARS:  # most are, and `isinstance` on a Pydantic class is slow
                continue
            items = enumerate(value) if isinstance(value, list) else [(None, value)]
            for index, item in items:
                here = (name,) if index is None else (name, index)
                if isinstance(item, kind):
                    yield here, item
                elif isinstance(item, Spec):
                    yield from (((*here, *where), found) for where, found in item.find(kind))


def by_kind(*alternatives: type[Spec]) -> GetPydanticSchema:
    """Annotates a union of blocks that is told apart by `kind`. A block without `kind` is the first."""
    kinds = {block.model_fields["kind"].annotation.__args__[0]: block for block in alternatives}  # type: ignore[union-attr]
    default = next(iter(kinds))

    def select(value: Any) -> Any:
        if isinstance(value, alternatives):
            return value
        if not isinstance(value, dict):
            raise PydanticCustomError("model_type", "Input should be a block of settings")
        kind = value.get("kind", default)
        if not isinstance(kind, str) or kind not in kinds:
            raise PydanticCustomError("unknown_kind", "unknown kind", {"key": "kind", "known": list(kinds)})
        foreign = {key for block in alternatives for key in block.model_fields} - kinds[kind].model_fields.keys()
        dropped = foreign.intersection(value.get(LOOSE, ()))
        return {"kind": kind} | {key: item for key, item in value.items() if key not in dropped}

    def schema(_: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        union = Annotated[reduce(operator.or_, alternatives), Field(discriminator="kind")]  # type: ignore[valid-type]
        return core_schema.no_info_before_validator_function(select, handler.generate_schema(union))

    return GetPydanticSchema(schema)
