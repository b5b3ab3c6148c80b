"""One model, answering many requests together, a forward pass at a time."""

import logging
from collections import Counter, deque
from collections.abc import Hashable, Iterable
from itertools import chain, islice

import torch
from torch import Tensor

from trustai.errors import RowError, TooLongError
from trustai.models import sampling
from trustai.models.constraints import Vocabulary
from trustai.models.encoding import Encoded, Encoder
from trustai.models.image_prefixes import ImagePrefix, ImagePrefixes
from trustai.models.lookup import Odds, look_up
from trustai.models.prefix_tree import PrefixTree
from trustai.models.reply import Reply
from trustai.models.requests import Answer, Generate, Prompt, Request
from trustai.models.runner import Runner
from trustai.models.scheduler import Batch, Sequence
from trustai.spec.model import Batching
from trustai.spec.resources import size_in_bytes

log = logging.getLogger(__name__)

IMAGE_COST = 256
"""What encoding an image counts for in a step's token budget, so that steps stay short."""

FEWEST_TOKENS = 64

LOOK_AHEAD = 64
"""Waiting requests whose images are read in advance."""

PASS_COST = {"cpu": 32, "cuda": 192}
"""What a forward pass costs before its first token, in tokens: the weights' way through memory, and Python."""

Outcomes = list[tuple[int, Answer | RowError]]


class Engine:
    @torch.inference_mode()
    def __init__(self, runner: Runner, encoder: Encoder, batching: Batching, halvings: int = 0) -> None:
        """`halvings` counts the times that this model has run out of memory before."""
        self.runner, self.encoder, self.module = runner, encoder, (module := runner.module)
        on_gpu = module.device.type != "cpu"
        self.max_sequences, self.max_tokens = (max(1, limit >> halvings) for limit in batching.limits(on_gpu))
        self.context: int | None = getattr(module.config.get_text_config(decoder=True), "max_position_embeddings", None)
        self.vocabulary = Vocabulary(encoder, encoder.ends(module))
        self.prefixes = ImagePrefixes(runner, encoder)
        self.packs_text = runner.open_cache(size_in_bytes(batching.cache) if batching.cache else None, 0.5**halvings)
        self.packs_images: bool | None = None if self.packs_text else False
        """Unknown until the first image."""
        self.tree = PrefixTree(runner.cache.capacity)
        self.odds, self.pass_cost = Odds(), PASS_COST["cuda" if on_gpu else "cpu"]
        self.waiting: deque[tuple[int, Request]] = deque()
        self.running: list[Sequence] = []
        self._admitting, self._full_capacity = False, self.tree.capacity
        self.counts: Counter[str] = Counter()
        """Of forward passes, computed tokens, guessed tokens, right guesses and computed image prefixes."""
        if not self.packs_text:
            log.warning("%s cannot be batched, so its requests run one at a time.", type(module).__name__)

    @property
    def busy(self) -> bool:
        return bool(self.waiting or self.running)

    @torch.inference_mode()
    def step(self, requests: Iterable[tuple[int, Request]] = ()) -> Outcomes:
        """Take these requests, each with a ticket; run one forward pass; return the outcomes that it completed."""
        self.waiting.extend(requests)
        outcomes: Outcomes = []
        try:
            self._step(outcomes)
            return outcomes
        except torch.OutOfMemoryError:
            if self.runner.group.size > 1:
                raise  # the other ranks are in the middle of the pass, so all must be started again
        return outcomes + self._shrink()  # out here, the failed pass's tensors have been let go

    def answer(self, requests: Iterable[Request]) -> list[Answer | RowError]:
        """For a caller that changes the model between calls, so nothing is taken from the cache."""
        self.tree = PrefixTree(self.tree.capacity)
        outcomes = self.step(enumerate(requests))
        while self.busy:
            outcomes += self.step()
        return [outcome for _, outcome in sorted(outcomes, key=lambda own: own[0])]

    def close(self) -> None:
        log.info("The engine computed %s", ", ".join(f"{count:,} {what}" for what, count in self.counts.items()))
        self.runner.close()

    def _step(self, outcomes: Outcomes) -> None:
        self._admitting = True
        batch = Batch(self.tree, self.max_tokens)
        for sequence in self.running:
            batch.add(sequence, self._guessed(sequence))
        prompts = (request.prompt for _, request in islice(self.waiting, LOOK_AHEAD))
        self.encoder.read_ahead(path for prompt in prompts if prompt not in self.prefixes for path in prompt.images)
        while self.waiting and batch.budget > 0 and len(self.running) < self.max_sequences:
            ticket, request = self.waiting[0]
            try:
                encoded = self.encoder.encode(request.prompt, () if isinstance(request, Generate) else request.options)
                if not self._packs(request.prompt, encoded):
                    outcomes.append((ticket, self._answer_alone(request, encoded)))
                    batch.budget = 0
                elif not self._admit(ticket, request, encoded, batch):
                    break
            except RowError as error:
                outcomes.append((ticket, error))
            self.waiting.popleft()
        self._admitting = False
        if batch.spans:
            outcomes += self._run(batch)

    def _guessed(self, sequence: Sequence) -> list[int]:
        """The tokens that are likely enough to be worth computing ahead. The fuller a pass, the less one saves."""
        if not sequence.reply or not sequence.reply.drawn:
            return []
        sequence.guess, sharing = look_up(sequence.reply.history), len(self.running) + len(self.waiting)
        likely = self.odds.likely(sequence.guess, sharing / (sharing + self.pass_cost))
        return likely[: sequence.limit - len(sequence.tokens) - 1]

    def _shrink(self) -> Outcomes:
        """After running out of memory: start the running requests again, which their seeds allow, with more room."""
        running, self.running, outcomes = self.running, [], Outcomes()
        culprit = self.waiting.popleft() if self._admitting else None
        capacity = self.tree.capacity
        # An image, or a request on the slow path, is computed alone, so a smaller batch would not help it.
        if not culprit and (len(running) > 1 or self.max_tokens > FEWEST_TOKENS):
            self.max_sequences = max(1, len(running) // 2)
            self.max_tokens = min(self.max_tokens, max(FEWEST_TOKENS, self.max_tokens // 2))
        elif capacity > self._full_capacity // 4:
            capacity //= 2
        else:
            cause = "out of GPU memory, even alone; lower model.image.longest_side, or raise resources.gpus"
            outcomes.append((culprit[0] if culprit else running.pop().ticket, RowError(cause)))
            culprit, capacity = None, self._full_capacity
        again = [*((sequence.ticket, sequence.request) for sequence in running), *filter(None, [culprit])]
        self.waiting.extendleft(reversed(again))
        self.runner.empty_cache(capacity)
        self.tree = PrefixTree(capacity)
        if not outcomes:
            limits = self.max_sequences, self.max_tokens, capacity
            log.warning(
                "Out of GPU memory. Going on with %d requests and %d tokens a pass, and a cache of %d.", *limits
            )
        return outcomes

    def _packs(self, prompt: Prompt, encoded: Encoded) -> bool:
        if not prompt.images:
            return self.packs_text
        if self.packs_images is None:
            self.packs_images = self.prefixes.trial(prompt)
            if not self.packs_images:
                log.warning("%s cannot share images, so its requests run one at a time.", type(self.module).__name__)
        opening = self.encoder.opening(prompt.system, len(prompt.images))
        return self.packs_images and encoded.tokens[: len(opening)] == opening

    def _admit(self, ticket: int, request: Request, encoded: Encoded, batch: Batch) -> bool:
        """Start the request if the cache has room for it at its longest, so that none is ever interrupted."""
        prompt, prefix = request.prompt, None
        tokens: list[Hashable] = [*encoded.tokens]
        if prompt.images:
            prefix = self.prefixes.of(prompt)
            opening = self.encoder.opening(prompt.system, len(prompt.images))
            tokens[: len(opening)] = [prefix.key, *[None] * (prefix.length - 1)]
        limit = self._longest(request, len(tokens))
        if limit > self.tree.capacity:
            raise RowError(f"{limit} tokens do not fit in a cache of {self.tree.capacity}; raise model.batching.cache")
        if limit + sum(other.limit - len(other.slots) for other in self.running) > self.tree.available:
            return False
        reply = Reply(request, self.vocabulary, encoded.tokens) if isinstance(request, Generate) else None
        sequence = Sequence(ticket, request, tokens, len(tokens), limit, reply, encoded.options)
        if prefix:
            self._attach(sequence, prefix, batch)
        self.running.append(sequence)
        batch.add(sequence, [])
        return True

    def _attach(self, sequence: Sequence, prefix: ImagePrefix, batch: Batch) -> None:
        tokens = sequence.tokens[: prefix.length]
        self.tree.match(sequence.slots, tokens)
        if len(sequence.slots) < prefix.length:
            self.tree.grow(sequence.slots, tokens[len(sequence.slots) :])
            self.prefixes.compute(prefix, [*sequence.slots])
            batch.budget -= max(prefix.length, IMAGE_COST)
            self.counts["image prefixes"] += 1
        sequence.shift = prefix.next_position - prefix.length

    def _run(self, batch: Batch) -> Outcomes:
        places = {row: place for place, row in enumerate(dict.fromkeys(chain(*batch.ready.values())))}
        logits = self.runner.forward(batch.spans, list(places))
        self.counts.update({"forward passes": 1, "tokens": batch.size})
        rows = {sequence: [places[row] for row in own] for sequence, own in batch.ready.items()}
        answers: dict[Sequence, Answer] = {}
        if choosing := [sequence for sequence in rows if not sequence.reply]:
            asked = [(sequence.options, sequence.prompt_tokens) for sequence in choosing]
            found = sampling.choices(_rows(logits, [rows[sequence][0] for sequence in choosing]), asked, self.encoder)
            answers.update(zip(choosing, found, strict=True))
        replies = {sequence: sequence.reply for sequence in rows if sequence.reply}
        self._draw(logits, rows, replies)
        answers |= {own: reply.completion(own.prompt_tokens) for own, reply in replies.items() if reply.finished}
        for sequence in rows:  # the slots of wrong guesses go too
            self.tree.release(sequence.slots, keep=0 if sequence in answers else len(sequence.tokens) - 1)
        self.running = [sequence for sequence in self.running if sequence not in answers]
        return [(sequence.ticket, answer) for sequence, answer in answers.items()]

    def _draw(self, logits: Tensor, rows: dict[Sequence, list[int]], replies: dict[Sequence, Reply]) -> None:
        """A token for each reply, and another for as long as its guess was right."""
        going, depth = dict(replies), 0
        while going:
            tokens = sampling.sample(_rows(logits, [rows[sequence][depth] for sequence in going]), [*going.values()])
            for (sequence, reply), token in zip([*going.items()], tokens, strict=True):
                reply.add(token)
                sequence.tokens.append(token)
                guessed = sequence.guess.tokens[: len(rows[sequence]) - 1] if sequence.guess else []
                if reply.finished or guessed[depth : depth + 1] != [token]:
                    del going[sequence]
                    if sequence.guess:
                        self.odds.record(sequence.guess, sequence.tokens[-depth - 1 :])
                        self.counts.update({"guesses": len(guessed), "right guesses": depth})
            depth += 1

    def _answer_alone(self, request: Request, encoded: Encoded) -> Answer:
        inputs = self.encoder.inputs(request.prompt, encoded)
        length = inputs["input_ids"].shape[1]
        self._longest(request, length)
        if self.encoder.encoder_decoder:
            first = self.module.generation_config.decoder_start_token_id
            inputs["decoder_input_ids"] = torch.tensor([[first, *encoded.tokens]])
        if not isinstance(request, Generate):
            logits = self.runner.last_logits(inputs).float()[None]
            return sampling.choices(logits, [(encoded.options, length)], self.encoder)[0]
        reply = Reply(request, self.vocabulary, [])

        def decide(logits: Tensor) -> tuple[int, bool]:
            reply.add(token := sampling.sample(logits, [reply])[0])
            return token, reply.finished

        self.runner.generate(inputs, request.decoding.max_new_tokens, decide=decide)
        return reply.completion(length)

    def _longest(self, request: Request, prompt_tokens: int) -> int:
        """The length of the request with its longest reply, which must fit the model's context."""
        new = request.decoding.max_new_tokens if isinstance(request, Generate) else 0
        if not prompt_tokens:
            raise RowError("the prompt is empty")
        if self.context and prompt_tokens + new > self.context:
            raise TooLongError(
                f"a prompt of {prompt_tokens} tokens and a reply of up to {new} exceed the context of {self.context}"
            )
        return prompt_tokens + new


def _rows(logits: Tensor, rows: list[int]) -> Tensor:
    return logits.index_select(0, torch.tensor(rows, device=logits.device)).float()
