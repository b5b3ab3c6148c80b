"""Pydantic's errors in a recipe's own terms."""

import json
from typing import Any

from pydantic import ValidationError

from trustai.errors import did_you_mean
from trustai.recipe.yaml_text import KeyPath


def explain(error: ValidationError, settings: Any) -> tuple[KeyPath, str]:
    """The key of the first mistake, and what is wrong with it and what is allowed."""
    detail = error.errors()[0]
    context, kind, found = detail.get("ctx", {}), detail["type"], detail["input"]
    key = _key(detail["loc"], settings)
    if kind == "unknown_key":
        word, known = str(context["key"]), context["known"]
        hint = did_you_mean(word, known)
        if word.split(".")[0] in known:
            hint = " Dotted keys are for sweeps and overrides; here, write a nested block."
        block = f"kind {found['kind']}" if "kind" in known and "kind" in found else "this block"
        return (*key, word), f"unknown key.{hint} The keys of {block} are {', '.join(known)}."
    if kind == "unknown_kind":
        word, known = str(found["kind"]), context["known"]
        return (
            *key,
            "kind",
        ), f"found {_shown(found['kind'])}.{did_you_mean(word, known)} Choose from {', '.join(known)}."
    if kind == "elsewhere":  # from a check of the whole recipe, which names the key that it is about
        problem = f"{detail['msg'].removeprefix('Input ')}."
        if cause := context.get("cause"):
            where, problem = explain(cause, context["settings"])
            problem = f"with these changes, {'.'.join(map(str, where))}: {problem}"
        return (*key, *context["key"].split(".")), problem
    if kind == "missing":
        return (*key, detail["loc"][-1]), "is required."
    if kind in ("model_type", "dict_type", "model_attributes_type"):
        return key, f"should be a block of settings, such as {{key: value}}; found {_shown(found)}."
    if kind == "literal_error" and any(own["type"] == "dict_type" and own["input"] == found for own in error.errors()):
        return key, f"should be {context['expected']} or a block of settings; found {_shown(found)}."
    if kind == "string_type" and type(found) in (int, float):
        return key, f"should be a string; found the number {found}. Put it in quotes."
    message = detail["msg"].removeprefix("Value error, ").replace("valid tuple", "list").replace("valid ", "")
    message = message.removeprefix("Input ").replace("should be a integer", "should be an integer")
    whole_block = kind == "value_error" and isinstance(found, dict)
    secret = "key_variable" in key or "password" in message  # what was found may be the key itself
    return key, f"{message}." if whole_block or secret else f"{message}; found {_shown(found)}."


def _key(location: KeyPath, settings: Any) -> KeyPath:
    """A location without the steps that are not in the recipe, such as the kind that chose a union's member."""
    key: list[str | int] = []
    for step in location:
        in_list = isinstance(settings, list) and isinstance(step, int)
        if in_list or (isinstance(settings, dict) and step in settings):
            key.append(step)
            settings = settings[step]
    return tuple(key)


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 80 else f"{text[:77]}..."
