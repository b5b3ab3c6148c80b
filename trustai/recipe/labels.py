"""Swept values as the scalars that tables show."""

import json
from typing import Any

from trustai.spec.changes import Settings
from trustai.spec.paths import shortened


def scalars(points: list[Settings]) -> list[Settings]:
    """Each point's swept values, with a short label of its own in place of each flattened block."""
    blocks: dict[str, dict[str, Settings]] = {}
    for values in points:
        for key, value in values.items():
            if isinstance(value, dict):
                blocks.setdefault(key, {})[canonical(value)] = value
    labels = {key: dict(zip(distinct, _labels([*distinct.values()]), strict=True)) for key, distinct in blocks.items()}
    return [
        {
            key: labels[key][canonical(value)] if isinstance(value, dict) else _scalar(value)
            for key, value in values.items()
        }
        for values in points
    ]


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=str)


def _labels(blocks: list[Settings]) -> list[str]:
    """Each block's kind, and what tells it from the other blocks of that kind."""
    common: dict[Any, Settings] = {}
    for block in blocks:
        kept = common.get(kind := block.get("kind"), block)
        common[kind] = {key: value for key, value in kept.items() if key != "kind" and block.get(key, ...) == value}
    own = [{key: value for key, value in block.items() if key not in common[block.get("kind")]} for block in blocks]
    words = [{key: _scalar(shortened(value)) for key, value in block.items()} for block in own]
    short = [" ".join(word if isinstance(word, str) else f"{key}={word}" for key, word in row.items()) for row in words]
    keyed = [" ".join(f"{key}={word}" for key, word in row.items()) for row in words]
    numbered = [f"{number}: {label}" for number, label in enumerate(short, 1)]
    distinct = next(labels for labels in (short, keyed, numbered) if len(set(labels)) == len(labels))
    return [label or "default" for label in distinct]


def _scalar(value: Any) -> Any:
    if isinstance(value, list):
        return f"[{', '.join(str(_scalar(item)) for item in value)}]"
    if isinstance(value, dict):
        return " ".join(str(own) if key == "kind" else f"{key}={_scalar(own)}" for key, own in value.items()) or "{}"
    return str(value) if isinstance(value, str) else value
