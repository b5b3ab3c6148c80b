"""The JSON Schema with which an editor completes and checks a recipe."""

from typing import Any

from trustai.recipe.registry import find_method
from trustai.recipe.sweep import Sweep

REFERENCE = {"type": "string", "pattern": r"\$\{|^\?\?\?$", "description": "A reference, such as ${model}."}


def json_schema(method: str) -> dict[str, Any]:
    """Unlike the Pydantic model, it allows references, and keys left to `extends` or to the sweep."""
    schema, sweep = find_method(method).model_json_schema(), Sweep.model_json_schema()
    for block in [schema, *schema["$defs"].values()]:
        block["properties"] = {name: _or_reference(field) for name, field in block["properties"].items()}
        if block is not schema:
            block["required"] = [name for name in block.get("required", []) if name == "kind"]
    schema["$defs"] |= sweep.pop("$defs") | {"Sweep": sweep, "Reference": REFERENCE}
    schema["properties"] |= {
        "method": {"const": method, "description": "The kind of experiment."},
        "extends": {"type": "string", "description": "A recipe whose settings this one starts from."},
        "sweep": {"anyOf": [{"$ref": "#/$defs/Sweep"}, {"type": "null"}], "description": sweep["description"]},
    }
    schema["if"] = {"anyOf": [{"required": ["extends"]}, {"required": ["sweep"]}]}
    schema["else"] = {"required": schema.pop("required")}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _or_reference(field: dict[str, Any]) -> dict[str, Any]:
    notes = {name: field.pop(name) for name in ("description", "default") if name in field}
    field.pop("title", None)
    for union in (field, *field.get("anyOf", ())):
        if "oneOf" in union:  # a block without `kind` may fit several, and is the first
            union["anyOf"] = union.pop("oneOf")
            union.pop("discriminator", None)
    return notes | {"anyOf": [*field.get("anyOf", [field]), {"$ref": "#/$defs/Reference"}]}
