"""A method from another package, which files in the working folder steer.

A row waits while `hold-<word>` exists and fails while `break-<word>` does. Each finished call is noted in `calls`.
"""

import asyncio
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from trustai.models.language_model import ROW_SEED
from trustai.models.requests import Prompt
from trustai.spec import Columns, Data, Decoding, Model
from trustai.stages import LoadTable, Method, Stage
from trustai.stats.intervals import scores, summarize


@dataclass
class Word:
    word: str


@dataclass
class Shouted:
    shout: str
    seed: str
    note: float | None


@dataclass
class Counted:
    letters: int


def note(line):
    with Path("calls").open("a") as calls:
        calls.write(f"{line}\n")


class Shout(Stage):
    words: LoadTable
    suffix: str
    seed: int
    model: Model | None

    def run(self, ctx):
        if self.suffix.startswith("crash"):
            raise ValueError(self.suffix)
        model = self.model and ctx.model(self.model)

        async def shout(row: Word) -> Shouted:
            while Path(f"hold-{row.word}").exists():
                await asyncio.sleep(0.02)
            if Path(f"break-{row.word}").exists():
                raise ValueError(f"cannot shout {row.word}")
            reply = (await model.generate(Prompt(row.word), Decoding(max_new_tokens=6))).text if model else ""
            note(f"shout {row.word}")
            return Shouted(row.word.upper() + reply + self.suffix, ROW_SEED.get(), 0.5 if row.word == "w9" else None)

        ctx.write("shouts", ctx.map_rows(ctx.read(self.words, "inputs"), shout))


class Count(Stage):
    shouts: Shout

    def run(self, ctx):
        async def count(row: Shouted) -> Counted:
            note(f"count {row.shout}")
            return Counted(len(row.shout))

        ctx.write("counts", counts := ctx.map_rows(ctx.read(self.shouts, "shouts"), count))
        ctx.write("scores", observed := scores(counts, "letters", pl.col("letters")))
        ctx.write("metrics", summarize(observed, 0.95))


class WordColumns(Columns):
    word: str = "word"


class Toy(Method):
    data: Data[WordColumns]
    suffix: str = "!"
    model: Model | None = None

    def stages(self):
        shouts = Shout(words=LoadTable.of(self.data), suffix=self.suffix, seed=self.seed, model=self.model)
        return [shouts, Count(shouts=shouts)]
