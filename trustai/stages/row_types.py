"""The declared Polars types of a row's dataclass."""

import dataclasses
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import polars as pl
from pydantic import TypeAdapter, ValidationError

from trustai.errors import InputError

SCALARS: dict[type, pl.DataType] = {str: pl.String(), int: pl.Int64(), float: pl.Float64(), bool: pl.Boolean()}


def schema(row: type) -> dict[str, pl.DataType]:
    return {name: _dtype(annotation) for name, annotation in get_type_hints(row).items()}


def parsed(rows: pl.DataFrame, fields: dict[str, Any]) -> pl.DataFrame:
    """A table's cells are text. Those whose field is declared a number or a bool become one; empty ones, null."""
    for name, annotation in fields.items():
        if rows.schema[name] == pl.String and {*(get_args(annotation) or [annotation])} <= {int, float, bool, NoneType}:
            try:
                values = [*map(TypeAdapter(annotation).validate_python, (cell or None for cell in rows[name]))]
            except ValidationError as error:
                detail = error.errors()[0]
                raise InputError(f"The column {name!r} holds {detail['input'] or ''!r}. {detail['msg']}.") from None
            rows = rows.with_columns(pl.Series(name, values, _dtype(annotation)))
    return rows


def plain(value: Any) -> Any:
    """As `dataclasses.asdict`, whose deep copies take five times as long."""
    if isinstance(value, list):
        return [*map(plain, value)]
    if fields := getattr(value, "__dataclass_fields__", None):
        return {name: own if type(own := getattr(value, name)) in SCALARS else plain(own) for name in fields}
    return value


def _dtype(annotation: Any) -> pl.DataType:
    origin, arguments = get_origin(annotation), [item for item in get_args(annotation) if item is not NoneType]
    if origin in (Union, UnionType) and len(arguments) == 1:
        return _dtype(arguments[0])
    if origin is Literal:
        return _dtype(type(arguments[0]))
    if origin is list:
        return pl.List(_dtype(arguments[0]))
    if annotation in SCALARS:
        return SCALARS[annotation]
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return pl.Struct(schema(annotation))
    raise TypeError(f"A row's fields are str, int, float, bool, lists and dataclasses; {annotation} cannot be stored")
