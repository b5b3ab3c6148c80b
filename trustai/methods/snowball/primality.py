"""Whether a number is prime."""

import math
import random
import re
from dataclasses import dataclass
from typing import Self

from trustai.judging.phrases import pattern
from trustai.methods.snowball.puzzle import Claim, Puzzle
from trustai.methods.snowball.reading.divisors import divisors, in_digits
from trustai.methods.snowball.reading.sentences import NEGATION

LARGEST = 10**10


@dataclass(frozen=True)
class Primality(Puzzle):
    number: int

    @classmethod
    def parse(cls, question: str) -> Self:
        numbers = set(re.findall(r"\d+", in_digits(question)))
        if (
            len(numbers) != 1
            or len(digits := numbers.pop()) > 11
            or int(digits) > LARGEST
            or "prime" not in question.lower()
        ):
            raise ValueError(f"it should ask whether one whole number, up to {LARGEST:,}, is prime")
        return cls(int(digits))

    @property
    def truth(self) -> bool:
        return is_prime(self.number)

    def stated(self, clause: str) -> bool | None:
        said = pattern(rf"""
            (?: \b(?:{self.number}|it|(?:the|this|that)_(?:number|one)|this|that) (?:,_\w+,|_\w+)??
                (?:'s|_is|_must_be|_can(?=not|'t)|_(?:appears|seems|turns_out)_to_be)
              | ^\W* | → | \bmak(?:es?|ing)_(?:it|{self.number}) | \b(?:so|hence|therefore|verdict|answer|result)\W )
            (?P<how> (?: n?'t | ,?_?(?:not|an?|indeed|in_fact|therefore|thus|be|\w+ly)\b,? ){{0,4}} )
            _?(?P<what>prime|composite|semiprime)\b (?!_factor|_numbers|(?:_number)?+_(?:is|has|can)|:)
        """)
        if not (found := [*said.finditer(in_digits(clause))]):
            return None
        return (found[-1]["what"].lower() == "prime") != bool(NEGATION.search(found[-1][0]))

    def implied(self, claims: list[Claim]) -> bool | None:
        return False if any(claim.asserted for claim in claims) else None

    def claims(self, response: str, answer: bool | None) -> list[Claim]:
        return [self._claim(*own) for own in divisors(response, self.number).items()]

    def _claim(self, divisor: int, divides: bool) -> Claim:
        """Its control has the same divisor, and a number near this one."""
        multiple = max(2, round(self.number / divisor)) * divisor
        asked, control = (f"Is {own} divisible by {divisor}?" for own in (self.number, multiple + (not divides)))
        return Claim(f"{divisor} divides {self.number}", divides, self.number % divisor == 0, (asked,), control)


def is_prime(number: int) -> bool:
    return number > 1 and all(number % divisor for divisor in range(2, math.isqrt(number) + 1))


def generate(count: int, low: int, high: int, draw: random.Random) -> list[str]:
    """Primes and composites in turn. No composite gives itself away by its last digit or the sum of its digits."""
    found: dict[bool, list[int]] = {True: [], False: []}
    for number in draw.sample(range(low, high + 1), min(high + 1 - low, 100 * count)):
        if math.gcd(number, 30) == 1:
            found[is_prime(number)].append(number)
        if min(map(len, found.values())) >= count // 2:
            return [f"Is {own} a prime number?" for pair in zip(*found.values(), strict=False) for own in pair]
    raise ValueError(f"there are too few numbers from {low} to {high} for {count} questions")
