"""What every block of settings has in common."""

import operator
from collections.abc import Callable, Iterator
from functools import cache, reduce
from typing import Annotated, Any, Self, cast

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    ValidationInfo,
    model_validator,
)
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

from trustai.spec.paths import folders_in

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

    @model_validator(mode="wrap")
    @classmethod
    def _build(cls, value: Any, build: Callable[[Any], Self], info: ValidationInfo) -> Self:
        if not isinstance(value, dict):
            return build(value)
        if not value.keys() <= cls.__pydantic_fields__.keys():
            value = {key: item for key, item in value.items() if key != LOOSE}
            if (key := next((key for key in value if key not in cls.model_fields), None)) is not None:
                # Pydantic's own error does not say which keys there are.
                raise PydanticCustomError("unknown_key", "unknown key", {"key": key, "known": list(cls.model_fields)})
        if not isinstance(known := info.context, KnownBlocks) or info.field_name is None:
            return build(value)
        if (written := (cls, repr(value), *folders_in(value))) not in known:
            known[written] = build(value)
        return cast(Self, known[written])

    @classmethod
    @cache
    def default(cls) -> Self:
        """The block with nothing set. As a `default_factory`, it is built once for all the points of a sweep."""
        return cls()

    def find[S: Spec](self, kind: type[S] | tuple[type[S], ...]) -> Iterator[tuple[tuple[str | int, ...], S]]:
        """The outermost blocks of a type inside this one, each with its location."""
        for name, value in vars(self).items():
            if type(value) in SCALARS:
                continue
            for index, item in enumerate(value) if isinstance(value, list) else [(None, value)]:
                if is_a(type(item), kind):
                    yield (name,) if index is None else (name, index), item
                elif is_a(type(item), Spec):
                    for where, found in item.find(kind):
                        yield (name, *where) if index is None else (name, index, *where), found


class KnownBlocks(dict[tuple[Any, ...], Spec]):
    """As the context of validation, it lets the points of a sweep share the blocks that they write alike."""


is_a: Callable[[Any, Any], bool] = cache(issubclass)
"""`isinstance` on a Pydantic class is slow."""


def refuse(*mistakes: tuple[object, str, str]) -> None:
    """For a validator of a whole block. Each is whether it has been made, the key to name, and what to say."""
    for made, key, problem in mistakes:
        if made:
            raise PydanticCustomError("elsewhere", problem, {"key": key})


def by_kind(*alternatives: type[Spec]) -> GetPydanticSchema:
    """Annotates a union of blocks that is told apart by `kind`. A block without `kind` is the first."""
    kinds = {block.model_fields["kind"].annotation.__args__[0]: block for block in alternatives}  # type: ignore[union-attr]
    default, keys = next(iter(kinds)), {key for block in alternatives for key in block.model_fields}
    foreign = {kind: keys - block.model_fields.keys() for kind, block in kinds.items()}

    def select(value: Any) -> Any:
        if isinstance(value, alternatives):
            return value
        if not isinstance(value, dict):
            raise PydanticCustomError("model_type", "Input should be a block of settings")
        kind = value.get("kind", default)
        if not isinstance(kind, str) or kind not in kinds:
            raise PydanticCustomError("unknown_kind", "unknown kind", {"key": "kind", "known": list(kinds)})
        dropped = foreign[kind].intersection(value.get(LOOSE, ()))
        return {"kind": kind} | {key: item for key, item in value.items() if key not in dropped}

    def schema(_: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        union = Annotated[reduce(operator.or_, alternatives), Field(discriminator="kind")]  # type: ignore[valid-type]
        return core_schema.no_info_before_validator_function(select, handler.generate_schema(union))

    return GetPydanticSchema(schema)
