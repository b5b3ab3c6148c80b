"""Rewriting by asking a model to."""

import re
from dataclasses import dataclass
from typing import ClassVar, Literal

from trustai.errors import TooLongError
from trustai.models.requests import Generate, Prompt
from trustai.spec import Decoding, Model
from trustai.spec.prompts import fill
from trustai.stages.stage import Stage
lazy from trustai.data import pieces, prose
lazy from trustai.stages.context import Context

Unit = Literal["paragraph", "sentence"]
_ANNOUNCEMENT = re.compile(r"(?i).*?(rewrit|reword|revis|rephras|version|here).*:[* ]*\n\s*(?=\S)")
_QUOTED = re.compile(r'["“]([^"“”]*)["”]')
_APOLOGY = re.compile(r"(?i)sorry|apolog|can.?t|cannot|unable|won.t")
_REFUSAL = re.compile(
    r"(?i)(?:I.m sorry|Sorry|I apologi|As an AI|I (?:can.?t|cannot|won.t) (?:help|assist|re|do that))"
)


@dataclass(frozen=True)
class Piece:
    source: str


@dataclass(frozen=True)
class Reply:
    reply: str | None
    truncated: bool


def rewrite_request(template: str, source: str, decoding: Decoding) -> Generate:
    """With room for about three times the source, which is as far as a rewrite goes and a ramble begins."""
    limit = min(decoding.max_new_tokens, 32 + len(source.encode()) * 3 // 4)
    return Generate(Prompt(fill(template, text=source)), decoding.model_copy(update={"max_new_tokens": limit}))


def read_rewrite(source: str, reply: str) -> str:
    """Without the line that announces it, or quotes around it. A refusal leaves the source as it is."""
    text = reply.strip()
    if _REFUSAL.match(text) and not _APOLOGY.search(source):
        return source
    if (line := _ANNOUNCEMENT.match(text)) and line[1].lower() not in source.lower():
        text = text[line.end() :]
    return quoted[1] if (quoted := _QUOTED.fullmatch(text)) and source[0] not in '"“' else text


class Instruct(Stage):
    """Writes `rewritten`, and `pieces` with each reply."""

    version: ClassVar[int] = 2

    texts: Stage
    model: Model
    decoding: Decoding
    template: str
    unit: Unit
    seed: int
    purpose: str = "instruct"

    def title(self) -> str:
        return self.purpose

    def run(self, ctx: Context) -> None:
        model, texts = ctx.model(self.model), ctx.read(self.texts, "inputs")

        async def rewrite(piece: Piece) -> Reply:
            request = rewrite_request(self.template, piece.source, self.decoding)
            try:
                completion = await model.generate(request.prompt, request.decoding)
            except TooLongError:
                return Reply(None, truncated=True)
            return Reply(read_rewrite(piece.source, completion.answer), completion.truncated)

        replies = ctx.map_rows(
            pieces.cut(texts, prose.passages if self.unit == "paragraph" else prose.sentences), rewrite
        )
        ctx.write("pieces", replies)
        ctx.write("rewritten", pieces.rejoin(texts, replies))
