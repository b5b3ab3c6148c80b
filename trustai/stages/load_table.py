"""The first stage of most methods."""

from typing import Annotated, Any, Self

lazy import polars as pl

from trustai.data.tables import Source, Table, file_digest, read_table
from trustai.errors import InputError
from trustai.spec import NOT_IN_KEY, Data
from trustai.stages.stage import Requirement, Stage
lazy from trustai.stages.context import Context


class Load(Stage, Requirement):
    """A stage that reads a user's file. `pinned` sets its digest."""

    source: Source
    sha256: str | None = None
    rows: Annotated[int, NOT_IN_KEY] = 0

    def title(self) -> str:
        return f"read {self.source.path.name}"

    def pinned(self) -> Self:
        return self.model_copy(update={"sha256": self.unchanged(file_digest(self.source.path))})

    def unchanged(self, digest: str) -> str:
        """Raises InputError if the recipe or the plan has another digest."""
        if self.sha256 not in (None, digest):
            raise InputError(
                f"The contents of {self.source.path} have changed: their digest is {digest}, not {self.sha256}."
            )
        return digest


class LoadTable(Load):
    """Copies a user's table into the store as `inputs`: `id`, and a text column for each role.

    The files that a role names are copied too. Its column holds their digests, and `<role>_name` the cells.
    """

    @classmethod
    def of(cls, data: Data[Any]) -> Self:
        return cls(source=Source.of(data), sha256=data.sha256)

    def check(self) -> None:
        self._read() if self.sha256 else read_table(self.source)

    def pinned(self) -> Self:
        table, digest, _ = self._read()
        return self.model_copy(update={"sha256": digest, "rows": len(table.columns["id"])})

    def run(self, ctx: Context) -> None:
        table, _, digests = self._read()
        for name, path in table.files.items():
            ctx.store.keep(path, digests[name])
        columns = dict(table.columns)
        for role in self.source.files:
            columns[f"{role}_name"], columns[role] = columns[role], [digests[name] for name in columns[role]]
        ctx.write("inputs", pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)))

    def _read(self) -> tuple[Table, str, dict[str, str]]:
        table = read_table(self.source)
        digest, files = table.digests()
        return table, self.unchanged(digest), files
