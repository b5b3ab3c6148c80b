"""The reference of recipes' keys, as Markdown, from the methods' own schemas."""

import json
from itertools import chain, count
from typing import Any

from trustai.recipe.registry import find_method
from trustai.recipe.sweep import Sweep

Schema = dict[str, Any]
HEAD = """# Recipe reference

Every key of every method. `trustai schema --reference FILE` writes this page.
[Recipes](recipes.md) explains `extends`, references and overrides.
"""
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
WORDS = {"string": "text", "object": "mapping", "boolean": "true or false"}
LONGEST_DEFAULT = 400


def reference(methods: list[str]) -> str:
    """A block that several methods have stands once."""
    page = _Page()
    for name in methods:
        page.method = name
        page.add(f"method: {name}", schema := find_method(name).model_json_schema(), schema.get("$defs", {}))
    page.add("sweep", schema := Sweep.model_json_schema(), schema["$defs"])
    contents = ", ".join(_link(f"method: {name}", name) for name in methods)
    return "\n".join([HEAD, f"{contents}, and {_link('sweep', 'sweep')}.\n", *page.sections.values()])


class _Page:
    def __init__(self) -> None:
        self.sections: dict[str, str] = {}
        self.method = ""
        self._titles: dict[str, str] = {}

    def add(self, title: str, block: Schema, blocks: dict[str, Schema], level: int = 2) -> None:
        self.sections[title] = ""  # its place is before the blocks within it
        table = ["| Key | Type | Default | Meaning |", "|---|---|---|---|"]
        for key, field in block["properties"].items():
            # Pydantic leaves out a description that equals the block's own.
            own = blocks.get(field.get("$ref", "").rpartition("/")[2], {}) | field
            default, meaning = _default(field, key in block.get("required", ())), _cell(own.get("description", ""))
            table.append(f"| `{key}` | {self._type(field, blocks)} | {default} | {meaning} |")
        paragraphs = [f"{'#' * level} {title}", _cell(block.get("description", "")), "\n".join(table)]
        self.sections[title] = "\n\n".join(filter(None, paragraphs)) + "\n"

    def _type(self, field: Schema, blocks: dict[str, Schema]) -> str:
        if name := field.get("$ref", "").rpartition("/")[2]:
            return self._block(blocks[name], blocks)
        if options := field.get("anyOf") or field.get("oneOf"):
            return " or ".join(dict.fromkeys(self._type(own, blocks) for own in options))
        if values := field.get("enum") or ([field["const"]] if "const" in field else None):
            return ", ".join(f"`{value}`" for value in values)
        if isinstance(inner := field.get("items") or field.get("additionalProperties"), dict):
            return f"{'list' if field['type'] == 'array' else 'mapping'} of {self._type(inner, blocks)}"
        bounds = [f"{sign} {field[key]:g}" for key, sign in BOUNDS.items() if key in field]
        kind = field.get("type", "any").replace("array", "list")
        return " ".join([WORDS.get(kind, kind), ", ".join(bounds)]).strip()

    def _block(self, block: Schema, blocks: dict[str, Schema]) -> str:
        if (content := json.dumps(block)) not in self._titles:
            name, taken = block["title"].replace("[", " of ").replace("]", ""), {*map(str.lower, self.sections)}
            titles = chain([name, f"{name} in {self.method}"], (f"{name} {at} in {self.method}" for at in count(2)))
            title = next(own for own in titles if own.lower() not in taken)
            self._titles[content] = title
            self.add(title, block, blocks, level=3)
        return _link(self._titles[content], self._titles[content])


def _default(field: Schema, required: bool) -> str:
    if required or "default" not in field:
        return "required" * required
    text = json.dumps(field["default"], ensure_ascii=False)
    return f"`{_cell(text)}`" if len(text) <= LONGEST_DEFAULT else "see the schema"


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def _link(title: str, text: str) -> str:
    return f"[{text}](#{title.lower().replace(':', '').replace(' ', '-')})"
