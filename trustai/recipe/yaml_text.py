"""YAML 1.2, with the line of every key, and with limits that are checked before anything is built."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from trustai.errors import InputError

MAX_BYTES = 256 << 10
MAX_VALUES = 200_000
MAX_DEPTH = 32

KeyPath = tuple[str | int, ...]


class _Constructor(SafeConstructor):
    """Only what JSON has. YAML 1.2's core schema has no dates, so `name: 2025-07-14` is text."""

    yaml_constructors = {
        tag: build
        for tag, build in SafeConstructor.yaml_constructors.items()
        if tag is None or tag.endswith((":null", ":bool", ":int", ":float", ":str", ":seq", ":map"))
    } | {f"tag:yaml.org,2002:{tag}": SafeConstructor.construct_yaml_str for tag in ("timestamp", "value")}


def parse(text: str, source: str) -> tuple[Any, dict[KeyPath, int]]:
    """The text's value, and the line of each key and list item in it."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor, yaml.max_depth = _Constructor, 4 * MAX_DEPTH
    lines: dict[KeyPath, int] = {}
    try:
        if (root := yaml.compose(text)) is None:
            return None, lines
        _index(root, (), lines, [0], source)
        return yaml.constructor.construct_document(root), lines
    except MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = " ".join(filter(None, [error.context, error.problem]))
        if "exceed" in problem:
            problem = f"nested more than {MAX_DEPTH} levels deep"
        elif "\xa0" in text:
            problem += ". The text has a no-break space, which YAML does not take for a space"
        elif "${" in text and "flow" in problem:
            problem += '. Inside { } or [ ], quote a reference: "${model}"'
        raise InputError(f"{source}{line}: not valid YAML: {problem}.") from None
    except (YAMLError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{source}: not valid YAML: {str(error).splitlines()[0]}.") from None


def _index(node: Node, path: KeyPath, lines: dict[KeyPath, int], count: list[int], source: str) -> None:
    """Follows aliases as their users would, so that a bomb or a loop meets a limit."""
    count[0] += 1
    if count[0] > MAX_VALUES:
        raise InputError(f"{source}: its aliases expand to more than {MAX_VALUES:,} values.")
    if len(path) > MAX_DEPTH:
        raise InputError(f"{source}:{node.start_mark.line + 1}: nested more than {MAX_DEPTH} levels deep.")
    if isinstance(node, SequenceNode):
        for index, item in enumerate(node.value):
            lines[*path, index] = item.start_mark.line + 1
            _index(item, (*path, index), lines, count, source)
    elif isinstance(node, MappingNode):
        for key, value in node.value:
            if not isinstance(key.value, str) or not key.tag.endswith((":str", ":merge")):
                comma = " Write a decimal point, not a comma." * (key.tag.endswith(":int") and not value.value)
                raise InputError(f"{source}:{key.start_mark.line + 1}: a key must be text.{comma}")
            if key.value.startswith("\xa0"):
                raise InputError(
                    f"{source}:{key.start_mark.line + 1}: it is indented with no-break spaces. Use spaces."
                )
            lines[*path, key.value] = key.start_mark.line + 1
            _index(value, (*path, key.value), lines, count, source)
