"""A reply as it grows, whichever way its logits are computed."""

import random

from trustai.models.constraints import NgramBan, NumberedList, Rule, Vocabulary
from trustai.models.lookup import as_history
from trustai.models.requests import Completion, Generate


class Reply:
    def __init__(self, request: Generate, vocabulary: Vocabulary, prompt: list[int]) -> None:
        decoding, form = request.decoding, request.form
        self.request, self.vocabulary = request, vocabulary
        self.random = random.Random(request.seed)
        self.tokens: list[int] = []
        self.history = as_history(prompt)
        self.drawn = 0
        self.finished = self.truncated = False
        self.stop = decoding.stop + form.stop
        self.list = NumberedList(vocabulary, request.prompt.start, *form.items, self.stop) if form.items else None
        self.repeats = NgramBan(decoding.no_repeat_ngram) if decoding.no_repeat_ngram else None
        self.copies = NgramBan(form.no_copy[0], vocabulary.encoder.plain(form.no_copy[1])) if form.no_copy else None

    def rule(self) -> Rule:
        rule = self.list.rule() if self.list else Rule()
        rule.banned += [ban.banned(self.tokens) for ban in (self.repeats, self.copies) if ban]
        return rule

    def add(self, token: int) -> None:
        self.drawn += 1
        if token in self.vocabulary.ends or (self.list and not self.list.accept(token)):
            self.finished = True
            return
        self.tokens.append(token)
        self.history += chr(token)
        if self.repeats:
            self.repeats.show(self.tokens)
        if (self.list and self.list.full) or self._stopped():
            self.finished = True
        elif self.drawn >= self.request.decoding.max_new_tokens:
            self.finished = self.truncated = True

    def completion(self, prompt_tokens: int) -> Completion:
        encoder, start = self.vocabulary.encoder, self.request.prompt.start
        # Decoded on their own, the tokens of some tokenizers would lose their first space.
        before = encoder.plain(start)[-1:]
        text = encoder.decode(before + self.tokens).removeprefix(encoder.decode(before))
        end = min((text.index(stop) for stop in self.stop if stop in text), default=len(text))
        return Completion(start + text[:end], self.drawn, prompt_tokens, self.truncated)

    def _stopped(self) -> bool:
        if not self.stop:
            return False
        # A token is at least a byte, and one more token keeps a leading space.
        recent = self.vocabulary.encoder.decode(self.tokens[-max(len(stop.encode()) for stop in self.stop) - 1 :])
        return any(stop in recent for stop in self.stop)
