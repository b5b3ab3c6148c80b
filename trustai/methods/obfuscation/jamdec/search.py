"""Step 2: constrained diverse beam search (Algorithms 7 and 8), for many sentences and settings at once."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from trustai.methods.obfuscation.jamdec.constraints import OUTSIDE, Constraints, Keyword, Tokens

Logits = Callable[[Sequence[Tokens]], Tensor]
"""[sequences, vocabulary], after each of some distinct sequences."""
NOISE = 1_048_573


@dataclass(frozen=True)
class Search:
    context: Tokens
    keywords: Sequence[Keyword]
    end: int
    """The token that ends a candidate, and is no part of it."""
    expected: int
    """The tokens of the source."""
    limit: int
    ordered: bool = True
    penalty: float = 0.0
    seed: int | None = None
    """With one, beams are drawn."""


@dataclass(frozen=True)
class Vocabulary:
    glues: Tensor
    """Whether each token continues a word."""
    banned: Tensor
    """Whether only a keyword may bring it in."""


@torch.inference_mode()
def search(model: Logits, vocabulary: Vocabulary, searches: Sequence[Search], beams: int) -> list[list[Tokens]]:
    """Each search's best candidates by mean log-probability. All hold every keyword, and end within the limit."""
    state, finished = _Beams(vocabulary, searches, beams), [list[tuple[float, Tokens]]() for _ in searches]
    for step in range(max(own.limit for own in searches) + 1):
        if not (live := state.score.isfinite().nonzero().tolist()):
            break
        written, distinct = state.tokens.tolist(), dict[Tokens, int]()
        rows = [distinct.setdefault((*searches[s].context, *written[s][b]), len(distinct)) for s, b in live]
        ended = state.advance(model([*distinct]), rows, step).tolist()
        for s, b in live:
            if step and ended[s][b] > -torch.inf:
                finished[s].append((ended[s][b] / (step + 1), tuple(written[s][b])))
        done = [len(found) >= beams and step >= own.expected for found, own in zip(finished, searches, strict=True)]
        state.score[done] = -torch.inf
    return [[tokens for _, tokens in heapq.nlargest(beams, own)] for own in finished]


class _Beams:
    """Shapes: S searches, B beams, C next tokens, K keywords. A beam without a hypothesis scores minus infinity."""

    def __init__(self, vocabulary: Vocabulary, searches: Sequence[Search], beams: int) -> None:
        self._banned, shape = vocabulary.banned, (len(searches), beams)
        self._rules = Constraints([s.keywords for s in searches], [s.ordered for s in searches], vocabulary.glues)

        def column(values: Sequence[float]) -> Tensor:
            return torch.tensor(values, device=self._banned.device)[:, None, None]

        self._end, self._limit = column([s.end for s in searches]), column([s.limit for s in searches])
        self._penalty, self._expected = column([s.penalty for s in searches]), column([s.expected for s in searches])
        self._seed = column([-1 if s.seed is None else s.seed % NOISE for s in searches])
        self.tokens, self._node = self._end.new_zeros(*shape, 0), self._end.new_full(shape, OUTSIDE)
        self._met = self._rules.unwanted.expand(*shape, -1)
        self._total = self._rules.needed(self._met)
        self.score = torch.full(shape, -torch.inf, device=self._banned.device)
        self.score[:, 0] = 0

    def advance(self, logits: Tensor, rows: list[int], step: int) -> Tensor:
        """`rows` has each live beam's row of the logits. Returns [S, B]: each beam's score if it may end here."""
        rules, row = self._rules, torch.zeros_like(self._node)
        row[self.score.isfinite()] = torch.tensor(rows, device=row.device)
        totals, best = _summaries(logits, self._banned, self.score.shape[1])
        closed, room = rules.closed(self._met, self._node), self._limit - step

        def logs(tokens: Tensor) -> Tensor:
            return logits[row[..., None], tokens].float() - totals[row][..., None]

        ended = (self.score + logs(self._end)[..., 0]).masked_fill(~closed.all(2), -torch.inf)
        forced = rules.forced(closed, self._node, logs, room[..., 0] - rules.needed(closed), not step)
        tokens = torch.cat([best[row], forced], 2).sort(2).values
        node, ends, wanted, needed = rules.advance(self._met, closed, self._node, tokens, not step)
        free = ~(self._banned[tokens] | self._repeats(tokens))
        allowed = (free | wanted) & (needed < room) & (tokens != tokens.roll(1, 2))
        score = (self.score[..., None] + logs(tokens)).masked_fill(~allowed, -torch.inf)
        chosen = self._fill(self._diversified(score + self._noise(tokens, step), tokens), needed, step)
        parent = (chosen // tokens.shape[2])[..., None]
        tokens, self._node, ends, self.score = (own.flatten(1).gather(1, chosen) for own in (tokens, node, ends, score))
        self._met = torch.where(ends[..., None], *(own.take_along_dim(parent, 1) for own in (closed, self._met)))
        self.tokens = torch.cat([self.tokens.take_along_dim(parent, 1), tokens[..., None]], 2)
        return ended

    def _repeats(self, tokens: Tensor) -> Tensor:
        """Whether a token would repeat a run of three."""
        own = self.tokens
        same = (own[..., :-2] == own[..., -2:-1]) & (own[..., 1:-1] == own[..., -1:])
        return (same[:, :, None] & (own[:, :, None, 2:] == tokens[..., None])).any(3)

    def _noise(self, tokens: Tensor, step: int) -> Tensor:
        """The best of scores with Gumbel noise are a sample. It depends on nothing that other searches do."""
        beam = torch.arange(tokens.shape[1], device=tokens.device)[:, None]
        noise = _gumbel(tokens.device)[(self._seed + 524_287 * step + 131_071 * beam + tokens) % NOISE]
        return noise * (self._seed >= 0)

    def _diversified(self, score: Tensor, tokens: Tensor) -> Tensor:
        """Algorithm 8. It steers the choice, and stays out of the beams' scores."""
        for beam in range(score.shape[1] - 1 if self._penalty.any() else 0):
            top, at = score[:, beam].max(1, keepdim=True)
            taken = tokens[:, beam + 1 :] == tokens[:, beam].gather(1, at)[..., None]
            score[:, beam + 1 :] -= self._penalty * (taken & top.isfinite()[..., None])
        return score

    def _fill(self, score: Tensor, needed: Tensor, step: int) -> Tensor:
        """[S, B] places in [B * C], from the banks in turn. A bank holds the hypotheses that need equally many tokens.

        The paper starts at the most advanced bank, whose hypotheses are little but lists of keywords. Here a bank waits
        a turn for each token by which it is off the source's pace.
        """
        score, order = score.flatten(1).sort(dim=1, descending=True, stable=True)
        bank, grouped = needed.flatten(1).gather(1, order).sort(dim=1, stable=True)
        rank = torch.arange(bank.shape[1], device=bank.device) - torch.searchsorted(bank, bank)
        pace = self._total[:, :1] * (1 - (step + 1) / self._expected[:, 0]).clamp(min=0)
        turn = (rank + (bank - pace).abs()).masked_fill(score.gather(1, grouped).isneginf(), torch.inf)
        return order.gather(1, grouped.gather(1, turn.argsort(dim=1, stable=True)[:, : self.score.shape[1]]))


def _summaries(logits: Tensor, banned: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each row's log-sum-exp, and its likeliest tokens that are not banned."""
    totals, best = [], []
    for rows in logits[:, : len(banned)].split(8 if logits.is_cpu else len(logits)):  # within the processor's cache
        totals.append((own := rows.to(torch.float32, copy=True)).logsumexp(1))
        best.append(own.masked_fill_(banned, -torch.inf).topk(min(count, len(banned)), sorted=False).indices)
    return torch.cat(totals), torch.cat(best)


@cache
def _gumbel(device: torch.device) -> Tensor:
    return -torch.empty(NOISE).exponential_(generator=torch.Generator().manual_seed(0)).log().to(device)
