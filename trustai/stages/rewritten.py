"""What methods do with a solver's table `rewritten`, which has its `inputs` with `rewrite`, `truncated` and `error`."""

from collections.abc import Iterable, Mapping

import polars as pl

from trustai.data import prose
from trustai.data.documents import copy_name, is_document
from trustai.judging.trust import Doubt
from trustai.stages.context import Context
from trustai.stages.load_texts import LoadTexts
from trustai.stages.measures import Measure
from trustai.stages.stage import Stage
from trustai.store.files import write_bytes

DOCUMENTS = "documents"


def with_prose(texts: pl.DataFrame) -> pl.DataFrame:
    """The rows that can be measured. An empty text, or one of punctuation or code, is neither good nor bad."""
    has_words = [
        any(prose.WORD.search(text, *span) for span, own in prose.blocks(text) if own) for text in texts["text"]
    ]
    return texts.filter(pl.Series(has_words, dtype=pl.Boolean))


def with_measures(ctx: Context, rows: pl.DataFrame, measures: Iterable[Measure]) -> pl.DataFrame:
    for own in measures:
        rows = rows.join(ctx.read(own, "measured").rename({"value": own.metric}), "id", "left", maintain_order="left")
    return rows


def overlaps(ctx: Context, rows: pl.DataFrame, corpora: Iterable[Stage]) -> Doubt:
    """Whether the solver has learnt from some of the texts that it rewrites."""
    learnt = {tuple(prose.words(text)) for own in corpora for text in ctx.read(own, "inputs")["text"]} - {()}
    count = sum(tuple(prose.words(text)) in learnt for text in rows["text"]) if learnt else 0
    return count, [], f"{count} of the texts are also in a corpus that the solver learnt from."


def write_documents(ctx: Context, inputs: LoadTexts, rows: pl.DataFrame, copies: Mapping[str, str]) -> None:
    """Put the rows of plain documents back in their places, and write the table `documents`, which names the files.

    `copies` gives a column for each copy of a document, and what that copy's name has before its suffix.
    A paragraph that failed, or that `data.limit` left out, is left out of the copy and named, never passed off as done.
    """
    if not is_document(inputs.source.path):
        return
    paragraphs, folder, written = rows.rows_by_key("document", named=True), ctx.dir / DOCUMENTS, []
    for name, text, line_end in ctx.read(inputs, "originals").iter_rows():
        own, spans = {row["start"]: row for row in paragraphs.get(name, [])}, [span for span, _ in prose.blocks(text)]
        for column, infix in copies.items():
            rewrites = [own.get(span.start, {}).get(column) for span in spans]
            marked = ["[not rewritten]" if rewrite is None else rewrite for rewrite in rewrites]
            whole = prose.replaced(text, spans, marked).replace("\n", line_end)
            write_bytes(folder / copy_name(name, infix), whole.encode())
        written.append((name, len(spans), rewrites.count(None), str(folder.relative_to(ctx.store.root))))
    schema = {"document": str, "paragraphs": int, "not_rewritten": int, "folder": str}
    ctx.write(DOCUMENTS, pl.DataFrame(written, schema, orient="row"))
