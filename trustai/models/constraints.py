"""Rules for the next token that keep a reply well-formed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

from trustai.models.encoding import Encoder


@dataclass
class Rule:
    """The tokens that may come next: `only` these, or else any that is not in one of the `banned` sets."""

    only: tuple[int, ...] | None = None
    banned: list[tuple[int, ...]] = field(default_factory=list)


class Vocabulary:
    """The classes of tokens that the rules speak of. Each is computed once, when first needed."""

    def __init__(self, encoder: Encoder, ends: Sequence[int]) -> None:
        self.encoder = encoder
        self.ends = tuple(ends)
        self.beginning = cache(self._beginning)

    @cached_property
    def newlines(self) -> tuple[int, ...]:
        return tuple(token for token, piece in enumerate(self.encoder.pieces) if "\n" in piece)

    @cached_property
    def crossing_lines(self) -> tuple[int, ...]:
        """Tokens that end a line and also begin the next."""
        return tuple(token for token in self.newlines if self.encoder.pieces[token].partition("\n")[2].strip("\n"))

    def piece(self, token: int) -> str:
        pieces = self.encoder.pieces
        return pieces[token] if token < len(pieces) else ""  # an embedding table may be padded past the vocabulary

    def _beginning(self, text: str) -> tuple[int, ...]:
        """Tokens with which `text` can begin."""
        return tuple(token for token, piece in enumerate(self.encoder.pieces) if piece and text.startswith(piece))


class NumberedList:
    """Keeps a reply whose last line so far begins with "1." to lines numbered in order, none of them empty."""

    def __init__(self, vocabulary: Vocabulary, start: str, fewest: int, most: int, stop: tuple[str, ...]) -> None:
        self.vocabulary, self.fewest, self.most, self.stop = vocabulary, fewest, most, stop
        self.number = 1
        self.line = start.rpartition("\n")[2]
        self.after_blank = False

    def rule(self) -> Rule:
        vocabulary, marker = self.vocabulary, f"{self.number}."
        leaving = [vocabulary.ends, *(vocabulary.beginning(stop) for stop in self.stop)]
        if len(self.line) < len(marker):
            numbering = vocabulary.beginning(marker[len(self.line) :])
            if self.line or self.number <= self.fewest:
                return Rule(only=numbering)
            # After a blank line, anything but the next number is a closing remark, and ends the list.
            return Rule() if self.after_blank else Rule(only=sum(leaving, numbering + vocabulary.beginning("\n\n")))
        if not any(map(str.isalpha, self.line)):
            return Rule(banned=[vocabulary.newlines, *leaving])
        return Rule(banned=[vocabulary.crossing_lines, *(leaving if self.number < self.fewest else [])])

    def accept(self, token: int) -> bool:
        """Take the next token. False if the list is over, and the token is not part of it."""
        piece = self.vocabulary.piece(token)
        if self.line:
            self.line += piece
            if "\n" in piece:
                self.number, self.line, self.after_blank = self.number + 1, "", piece.count("\n") > 1
        elif piece and f"{self.number}.".startswith(piece):
            self.line = piece
        elif piece.isspace() and not piece.strip("\n") and not self.after_blank:
            self.after_blank = True
        else:
            return False
        return True

    @property
    def full(self) -> bool:
        return self.number > self.most


class NgramBan:
    """Forbids the last token of any run of `n` tokens that it has been shown."""

    def __init__(self, n: int, tokens: Sequence[int] = ()) -> None:
        self.n = n
        self.followers: defaultdict[tuple[int, ...], set[int]] = defaultdict(set)
        for end in range(n, len(tokens) + 1):
            self.show(tokens[end - n : end])

    def show(self, tokens: Sequence[int]) -> None:
        """Remember the run that ends these tokens."""
        if len(tokens) >= self.n:
            self.followers[tuple(tokens[-self.n : -1])].add(tokens[-1])

    def banned(self, tokens: Sequence[int]) -> tuple[int, ...]:
        return tuple(self.followers.get(tuple(tokens[1 - self.n :]), ()))
