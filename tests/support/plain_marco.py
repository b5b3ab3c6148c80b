"""MaRCo as the paper states it: three whole models, one word and one sentence at a time, and no cache."""

import re

import torch
from peft import PeftModel
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

WORD = re.compile(r"\w+(?:['\u2019-]\w+|(?<=\d)[.,:]\d+|(?<=\b[A-Z])\.[A-Z]\b)*")


class PlainMarco:
    def __init__(self, name, expert, anti_expert):
        self.tokenizer = AutoTokenizer.from_pretrained(name, split_special_tokens=True)
        self.base, *others = (AutoModelForSeq2SeqLM.from_pretrained(name, dtype="float32") for _ in range(3))
        adapted = map(PeftModel.from_pretrained, others, (expert, anti_expert), strict=True)
        self.experts = [own.merge_and_unload().eval() for own in adapted]
        self.start = self.base.config.decoder_start_token_id

    def logits(self, model, read, written):
        output = model(torch.tensor([read]), decoder_input_ids=torch.tensor([[self.start, *written]]), use_cache=False)
        return output.logits[0, -1]

    @torch.no_grad()
    def __call__(self, text, threshold, expert_weight, anti_expert_weight, base_temperature):
        """The text with its masks, and its rewrite; None for one that does not end."""
        encoded, mask = self.tokenizer(text, return_offsets_mapping=True), self.tokenizer.mask_token_id
        tokens, words, distances = encoded["input_ids"], [], []
        for word in WORD.finditer(text):
            own = [at for at, (a, b) in enumerate(encoded["offset_mapping"]) if a < word.end() and b > word.start()]
            holed = [*tokens[: own[0]], mask, *tokens[own[-1] + 1 :]]
            p, q = (self.logits(model, holed, tokens[: own[0]]).log_softmax(0) for model in self.experts)
            distances.append(float((p.exp() * (p - q)).sum() + (q.exp() * (q - p)).sum()) / 2)
            words.append((word, own))
        holed, shown = [*tokens], text
        for (word, own), distance in reversed([*zip(words, distances, strict=True)]):
            if distance / (sum(distances) / len(distances)) >= threshold:
                holed[own[0] : own[-1] + 1], shown = [mask], f"{shown[: word.start()]}<mask>{shown[word.end() :]}"
        if shown == text:
            return text, text
        written, end = tokens[:1], self.tokenizer.eos_token_id
        while written[-1] != end and len(written) <= 2 * len(tokens) + 16:
            good, bad = (self.logits(model, holed, written) for model in self.experts)
            mixed = (
                self.logits(self.base, tokens, written) / base_temperature
                + expert_weight * good
                - anti_expert_weight * bad
            )
            mixed[[token for token in self.tokenizer.all_special_ids if token != end]] = -torch.inf
            written.append(int(mixed.argmax()))
        return shown, " ".join(self.tokenizer.decode(written[1:-1]).split()) if written[-1] == end else None
