"""Mutant-X's genetic search. All texts evolve together, so that the guide scores a whole generation at once."""

import math
import random
from collections.abc import Sequence

from trustai.data.prose import Span, cased_like, replaced, sentences, words
from trustai.judging.overlap import meteor
from trustai.methods.obfuscation.baselines.stages import Evolution
from trustai.methods.obfuscation.evaluation.stylometers import Fitted
from trustai.methods.obfuscation.thesaurus import Similar, replaceable

Genome = tuple[str, ...]
"""A word for each of a text's replaceable ones."""


class Population:
    def __init__(self, text: str, similar: Similar, spec: Evolution, seed: int) -> None:
        self.text, self._spec, self._random = text, spec, random.Random(f"{seed} {text}")
        self._spans = [
            Span(sentence.start + start, sentence.start + end)
            for sentence in sentences(text)
            for start, end in replaceable(sentence.of(text), similar)
        ]
        original = tuple(span.of(text) for span in self._spans)
        self._options = [[cased_like(other, word) for other in similar[word.lower()]] for word in original]
        self._changes = min(len(original), math.ceil(spec.mutation * len(words(text))))
        self.fitness: dict[Genome, float] = {}
        self.offspring, self.best = [original], text

    def written(self, genome: Genome) -> str:
        return replaced(self.text, self._spans, genome)

    def breed(self) -> None:
        """Mutants of the fittest, and the two children of the two fittest, crossed at a random word."""
        parents = sorted(self.fitness, key=self.fitness.__getitem__, reverse=True)[: self._spec.survivors]
        self.best, self.fitness = self.written(parents[0]), {own: self.fitness[own] for own in parents}
        children = [self._mutant(parent) for parent in parents for _ in range(self._spec.mutants)]
        if len(parents) > 1:
            at = self._random.randrange(len(self._spans))
            children += [parents[0][:at] + parents[1][at:], parents[1][:at] + parents[0][at:]]
        self.offspring = [own for own in dict.fromkeys(children) if own not in self.fitness]

    def _mutant(self, parent: Genome) -> Genome:
        slots = set(self._random.sample(range(len(parent)), self._changes))
        return tuple(self._random.choice(self._options[at]) if at in slots else word for at, word in enumerate(parent))


def evolve(texts: Sequence[tuple[str, str]], guide: Fitted, similar: Similar, spec: Evolution, seed: int) -> list[str]:
    """For each text and author: the fittest text that the guide gives to another, or else the fittest of all."""
    populations = [Population(text, similar, spec, seed) for text, _ in texts]
    evolving = {own: guide.authors.index(author.lower()) for own, (_, author) in zip(populations, texts, strict=True)}
    for _ in range(spec.generations + 1):
        born = [(own, genome, own.written(genome)) for own in evolving for genome in own.offspring]
        escaped: dict[Population, tuple[float, str]] = {}
        for (own, genome, text), odds in zip(born, guide.probabilities([text for *_, text in born]), strict=True):
            weight, author = spec.attribution_weight, evolving[own]
            own.fitness[genome] = weight * (1 - odds[author]) + (1 - weight) * meteor(own.text, text)
            if odds.argmax() != author:
                escaped[own] = max(escaped.get(own, (-1, "")), (own.fitness[genome], text))
        for own, (_, text) in escaped.items():
            own.best = text
            del evolving[own]
        for own in evolving:
            own.breed()
    return [own.best for own in populations]
