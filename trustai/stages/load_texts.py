"""The first stage of a method that works on texts, from a table or from plain documents."""

import hashlib
from collections.abc import Iterator
from itertools import islice

lazy import polars as pl

from trustai.data.documents import is_document, list_documents, read_document
from trustai.data.prose import blocks, unquoted
from trustai.data.tables import file_digest
from trustai.errors import InputError
from trustai.stages.load_table import LoadTable
lazy from trustai.stages.context import Context


class LoadTexts(LoadTable):
    """Writes `inputs`. Of documents, a row is a paragraph at `start` in its `document`, which `originals` holds."""

    def check(self) -> None:
        if is_document(self.source.path):
            self._documents()
        elif not any(self._read()[0].columns["text"]):
            raise InputError(f"{self.source.path} has no text in its column {self.source.columns['text']!r}.")

    def pinned(self) -> LoadTexts:
        if not is_document(self.source.path):
            return super().pinned()
        documents, digest = self._documents()
        return self.model_copy(update={"sha256": digest, "rows": sum(1 for _ in self._paragraphs(documents))})

    def run(self, ctx: Context) -> None:
        if not is_document(self.source.path):
            return super().run(ctx)
        documents, _ = self._documents()
        schema = {"id": str, "text": str, "document": str, "start": int}
        ctx.write("inputs", pl.DataFrame([*self._paragraphs(documents)], schema, orient="row"))
        ends = ["\r\n" if b"\r\n" in path.read_bytes() else "\n" for path in list_documents(self.source.path).values()]
        ctx.write(
            "originals", pl.DataFrame({"document": [*documents], "text": [*documents.values()], "line_end": ends})
        )
        return None

    def _paragraphs(self, documents: dict[str, str]) -> Iterator[tuple[str, str, str, int]]:
        rows = (
            (f"{name}#{number}", unquoted(span.of(text)) if is_prose else span.of(text), name, span.start)
            for name, text in documents.items()
            for number, (span, is_prose) in enumerate(blocks(text), 1)
        )
        return islice(rows, self.source.limit)

    def _documents(self) -> tuple[dict[str, str], str]:
        paths = list_documents(self.source.path)
        documents = {name: read_document(path) for name, path in paths.items()}
        if not any(map(str.strip, documents.values())):
            raise InputError(f"{self.source.path} has no text.")
        digest = hashlib.sha256(repr({name: file_digest(path) for name, path in paths.items()}).encode()).hexdigest()
        return documents, self.unchanged(digest)
