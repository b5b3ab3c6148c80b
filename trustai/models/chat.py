"""Requests as chat messages, and answers from replies, for servers that take no forced start and no constraint."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from trustai.data.images import data_url
from trustai.errors import RowError
from trustai.models.requests import REASONING, Choice, Choose, Generate, Request

ITEM = re.compile(r"[#*\s]*(?:step )?(\d+)[.):](?!\d)\**\s*(.*)", re.IGNORECASE)
DECORATION = " \t\n*_`\"'.,:;!()[]"

Position = tuple[str, Sequence[tuple[str, float]]]
"""A token of a reply, and the likeliest tokens in its place with their log-probabilities."""


def messages(request: Request, longest_side: int) -> list[dict[str, Any]]:
    """What the engine would force is asked for in words."""
    prompt, text = request.prompt, request.prompt.text
    if isinstance(request, Choose):
        text += f"\n\nReply with exactly one of these, and nothing else: {', '.join(map(str.strip, request.options))}"
    elif prompt.start:
        text += f"\n\nBegin your reply with these words, and carry on from them:\n{prompt.start}"
    images = [{"type": "image_url", "image_url": {"url": _data_url(path, longest_side)}} for path in prompt.images]
    user = {"role": "user", "content": [*images, {"type": "text", "text": text}] if images else text}
    return [*({"role": role, "content": content} for role, content in prompt.earlier), user]


def read_text(request: Generate, content: str) -> str:
    """A reply without its reasoning, and as a plain numbered list if the form asks for one."""
    form, stop = request.form, request.decoding.stop + request.form.stop
    text = REASONING.sub("", content)
    text = text[: min((text.index(end) for end in stop if end in text), default=len(text))]
    if not form.items:
        return text.strip()
    text = re.sub(r"(?m)^([^\d\n]*:) +(?=1\. )", r"\1\n", text.replace("**", ""))
    if next((item[1] for line in text.split("\n") if (item := ITEM.fullmatch(line))), None) == "2":
        text = f"{request.prompt.start.splitlines()[-1]} {text}"  # it carried on from the start without repeating it
    items, ended = _last_list(text)
    if not items:
        raise RowError(f"the reply has no numbered list: {content[:200]!r}")
    lines = [f"{number}. {item}" for number, item in enumerate(items[: form.items[1]], 1)]
    # A closing newline tells that the last item is whole, even if the reply was cut off.
    return "\n".join(lines) + "\n" * (ended or len(items) > len(lines))


def _last_list(text: str) -> tuple[list[str], bool]:
    """The items of the last numbered list, each with the lines under it, and whether other text follows the list."""
    items: list[str] = []
    between: list[str] = []  # paragraphs that belong to the last item only if another item follows
    indent, after_blank, has_paragraphs = 0, False, False
    for line in text.split("\n"):
        depth, words = len(line) - len(line.lstrip()), line.strip().lstrip("-*• ")
        if (item := ITEM.fullmatch(line)) and (not items or between or depth <= indent):
            if not items or (between and item[1] == "1"):
                items, indent, has_paragraphs = [], depth, False
            elif between:
                items[-1], has_paragraphs = " ".join([items[-1], *between]), True
            items, between = [*items, item[2].strip()], []
        elif items and words:
            under = not after_blank or depth > indent or line.lstrip()[0] in "-*•" or items[-1][-1:] in ("", ":")
            if under and not between and not (words.endswith(":") and depth <= indent):
                items[-1] = f"{items[-1]} {words}".strip()
            else:
                between.append(words)
        after_blank = not words
    if between and has_paragraphs:
        items[-1] += f" {between.pop(0)}"
    return items, bool(between)


def read_choice(
    request: Choose, content: str, truncated: bool, positions: Sequence[Position], prompt_tokens: int
) -> Choice:
    """A reply counts only if it is one option, alone on its first line. Nothing is taken from reasoning or prose."""
    options = [_bare(option) for option in request.options]
    text = REASONING.sub("", content).strip(DECORATION).removeprefix(request.prompt.start).strip(DECORATION)
    first, finished, _ = text.partition("\n")
    answer = _bare(first).removeprefix("plan ")
    if answer not in options or (truncated and not finished):
        shown = f"{content[:200]}{' [cut off]' * truncated}"
        return Choice((1 / len(options),) * len(options), 0.0, shown, prompt_tokens)
    chances = [float(option == answer) for option in options]
    # With reasoning before it, the answer's token cannot be told from the same word in the reasoning.
    if "</think>" not in content and (found := next((top for token, top in positions if _bare(token) == answer), None)):
        chances = [sum(math.exp(logprob) for token, logprob in found if _bare(token) == option) for option in options]
    if not (mass := sum(chances)):
        chances, mass = [float(option == answer) for option in options], 1.0
    return Choice(tuple(chance / mass for chance in chances), min(mass, 1.0), f" {first}", prompt_tokens)


def _bare(text: str) -> str:
    return text.strip(DECORATION).casefold()


@lru_cache(maxsize=256)
def _data_url(path: Path, longest_side: int) -> str:
    """Encoded anew, so that no tag of the photograph, such as where it was taken, is sent."""
    return data_url(path, longest_side, quality=92)
