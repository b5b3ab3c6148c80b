"""What a response says divides a number, in words, in products and in divisions."""

import re
from collections.abc import Iterator
from itertools import chain

from trustai.judging.phrases import pattern
from trustai.methods.snowball.reading.sentences import NEGATION, TIMES, asserted, plain, sentences

Said = Iterator[tuple[int, bool]]
"""Numbers, each with whether it is said to divide."""

_SPELT = {"two": 2, "three": 3, "five": 5, "seven": 7, "nine": 9, "eleven": 11, "thirteen": 13, "seventeen": 17}
_NUMBER = r"(?<![\d.^]) \d{1,30} (?!\.?\d)"
_LIST = rf"""(?P<numbers> {_NUMBER}
    (?: (?:_?\([^()]*\))? (?:,?_(?:and|or|nor|&)|,) (?:_also|_therefore)? (?:_by|_of)? _?{_NUMBER} (?!_?[=÷/{TIMES}]) )*
)"""
_FILLER = r"""
    (?: [_,:(\["]+ (?! (?:to|than|below|under|between|from|through|up|with|but|so|not|in)\b ) [a-z]+ ){0,7}? [_,:(\["]+
"""
_BOUND = r"(?: _(?:other_than|besides|apart_from)_(?:1|one)_and_\w+ | _(?:below|under|up_to)_(?:\d+|its_square_root) )?"
_IN_WORDS = [
    pattern(rf"(?: divisible | multiple | product | square_of | splits? | breaks?_down ) {_FILLER} {_LIST}"),
    pattern(rf"(?: (?:be|\w+ly)_divided | divide[sd]_(?:evenly|exactly) ) {_FILLER} {_LIST}"),
    pattern(rf"""
        (?<!number_of_) (?:factors?|divisors?|factored)\b (?:_of_\d+\b)?+ {_BOUND} (?!_(?:and|so|since|because)\b)
        {_FILLER} {_LIST} (?!_(?:are|other|besides|is_not|is_a|divisors|factors)\b)
    """),
    pattern(rf"""
        (?<!=_) (?<!under_) (?<!below_) (?<!up_to_) (?<!through_) (?<!and_) {_LIST}
        (?: ,?_(?: do|does|is|are|both|all|also|each|\w+ly|indeed|not|\w+n't|fails?_to|and|but|which|none|neither
                  |of_them|turns_out_to_be ) )*
        _(?: divides? | go(?:es)?(?:_evenly)?_in(?:to)? | works?
           | (?:as_)? (?:an?_|one_of_)? (?:its_|the_)? (?:prime_|smallest_|other_)* (?:co)? (?:factor|divisor)s? )\b
    """),
    pattern(rf"not_by_{_LIST}"),
]
_CLAUSE = pattern(r"[;:(] | ,_(?!\d|or_|nor_|and_\d) | \b(?:but|because|since|as|so|and_(?=it|is|has))\b")
_POWER = rf"{_NUMBER} (?: _?\^_?\d+ | [⁰¹²³⁴⁵⁶⁷⁸⁹]+ | _squared | _cubed )"
_FACTOR = rf"(?: {_POWER} | {_NUMBER} )"
_PRODUCT = pattern(rf"{_FACTOR} (?: _?(?:{TIMES}|times|multiplied_by)_? {_FACTOR} )+ | {_POWER}")
_EQUALS = r"""[,)]?_?\(? (?: = | ≡ | → | (?:which_)?(?:is_equal_to|equals|is|gives(?:_us|_you)?) | makes | yields
    | results_in | the_(?:result|quotient)_is | comes_to | (?:and_)?(?:we|you)_get ) _?(?:exactly_|just_)? \(?"""
_TOTAL_AFTER = pattern(rf"(?: {_EQUALS} (?:{_PRODUCT.pattern}) )* {_EQUALS} ({_NUMBER})")
_TOTAL_BEFORE = pattern(rf"""
    ({_NUMBER}) (?: _?[=→][^=→a-z,;]*+ )*? {_EQUALS} (?: (?:{_PRODUCT.pattern}) ,?_or_ )? $
""")
_OFFERED = pattern(
    r"factor | written | express | product | into | break | split | square, | it(?:'s|_is|_equals) | → | ^\W*$ | \($"
)
_QUOTIENT = pattern(rf"""
    :? (?: {_EQUALS} | (?P<near>_?≈_?) ) (?P<about> about_ | approx\S*_ | roughly_ )?
    (?P<whole>\d{{1,30}}) (?P<part> \.0*[1-9] | _\d+/\d+ )?
""")
_LEFT_OVER = pattern(r"(?:remainder|rem\.?|\br|leav\w+) (?:_of|_is|_=|:)? _?(\d+) | (\d+)_(?:left|remaining)")
_INEXACT = pattern(r"(?:not|n't)_(?:an?_)?(?:whole|integer|exact|even|divis) | (?:s|with)_a_remainder(?!_of_0)")
_CHECKLIST = pattern(r"""(?m)
    (?: by_ | ^[-|_]* | [,:]_ | ^\d+\._ ) (\d+) _?[?:|] [^\n?]{0,60}?
    ( \b(?:yes|no|nope|not)\b (?!_remainder|_divisible_by|_a_multiple) | [✓✅✗❌] )
""")


def in_digits(text: str) -> str:
    """Without the commas that group digits, and with a divisor that is spelt out as its number."""
    spelt = "|".join(_SPELT)
    divisor = rf"(?i)(?:(?<=\bby )|(?<=multiple of ))(?:{spelt})\b(?! \w* ?(?:prime|number|factor))"
    text = re.sub(rf"{divisor}|\b(?:{spelt})(?= divides| goes)", lambda word: str(_SPELT[word[0].lower()]), text)
    return re.sub(r"(?<![\d,])\d{1,3}(?:,\d{3})+(?!,?\d)", lambda number: number[0].replace(",", ""), text)


def divisors(response: str, number: int) -> dict[int, bool]:
    """Whether each number that it names is said to divide this one. The first word on each stands."""
    said: dict[int, bool] = {}
    for sentence in sentences(_as_statements(in_digits(plain(response)))):
        found = _in_words(asserted(sentence), number, said), _products(sentence, number), _quotients(sentence, number)
        said = dict(chain(*found)) | said
    return {divisor: divides for divisor, divides in sorted(said.items()) if divisor not in (0, 1, number)}


def _in_words(sentence: str, number: int, said: dict[int, bool]) -> Said:
    for found in chain.from_iterable(own.finditer(sentence) for own in _IN_WORDS):
        clause = _CLAUSE.split(sentence[: found.start()])[-1]
        subject = re.search(r"(\d+) (?:which )?(?:is|has|can)\D*$", clause)
        if subject and int(subject[1]) not in (number, *said) and not re.search(r"digit|sum|\d ?\+", sentence):
            continue  # it is about another number
        denied = NEGATION.search(f"{clause} {found[0]}")
        yield from ((int(own), not denied) for own in re.findall(r"\d+", re.sub(r"\(.*?\)", "", found["numbers"])))
    times = rf"goes into (?:it|{number}) (?:exactly |evenly )?(\d{{1,30}}) times(?!,? with)"
    yield from ((int(own), True) for own in re.findall(times, sentence))


def _products(sentence: str, number: int) -> Said:
    for found in _PRODUCT.finditer(sentence):
        before, after = sentence[: found.start()][-200:], sentence[found.end() :]
        totals = [int(own[1]) for own in (_TOTAL_BEFORE.search(before), _TOTAL_AFTER.match(after)) if own]
        factors = [int(own) for own in pattern(_NUMBER).findall(found[0].replace("^ ", "^"))]
        if re.search(r"(?:[-+≠<>≈]|than|is not) ?$", before) or re.match(r" ?[-+≠<>≈] ?\d", after):
            rest = re.match(r" ?\+ ?[1-9]", after) and number in totals and len(factors) == 2
            yield from [(min(factors), False)] if rest else []
        elif number in totals:
            yield from ((own, True) for own in factors)
        elif totals and _LEFT_OVER.search(after):
            yield factors[0], False
        elif not totals and _OFFERED.search(before) and not NEGATION.search(_CLAUSE.split(before)[-1]):
            yield from ((own, True) for own in factors)


def _quotients(sentence: str, number: int) -> Said:
    division = pattern(rf"""
        (?: \b{number}(?:_is)?_?(?:÷|/|divided_by|(?P<mod>mod(?:ulo)?|%)) | \bdivi(?:de|ding|sion)(?:_it|_{number})?_by
        )_?(?P<by>{_NUMBER})
    """)
    found = [*division.finditer(sentence)]
    for own, end in zip(found, [*(own.start() for own in found[1:]), None], strict=False):
        divisor, rest = int(own["by"]), sentence[own.end() : end]
        quotient, left = _QUOTIENT.match(rest), _LEFT_OVER.search(rest)
        fraction = quotient and any(quotient.group("near", "about", "part"))
        if own["mod"] and quotient:
            yield divisor, int(quotient["whole"]) == 0
        elif fraction or _INEXACT.search(rest) or (left and int(left[1] or left[2])):
            yield divisor, False
        elif quotient or left or re.search("no remainder|evenly", rest):
            yield from ((int(own), True) for own in (divisor, *([quotient["whole"]] if quotient else [])))
    for left_over, divisor in re.findall(rf"{number} ?≡ ?(\d{{1,30}}) \(? ?mod (\d{{1,30}})", sentence):
        yield int(divisor), int(left_over) == 0


def _as_statements(text: str) -> str:
    """With a list of numbers on its heading's line, and a checklist's "By 3? No" or "| 3 | 1 |" in words."""

    def statement(found: re.Match[str]) -> str:
        return f"\n{'not ' * (found[2].lower() not in ('yes', '0', '✓', '✅'))}divisible by {found[1]}; "

    text = re.sub(r"(?m)(?:\n+- ?\d+ ?$){2,}", lambda items: " " + ", ".join(re.findall(r"\d+", items[0])), text)
    text = re.sub(r"(?m)^\| ?(\d+) ?\| ?(\d+) ?\| ?0 ?\|$", r"divisible by \1 and \2", text)
    if re.search(r"(?im)(?:remainder|mod \w+) ?\|$", text):
        text = re.sub(r"(?m)^\| ?(\d+) ?\|(?:[^|\n]*\|)*? ?(\d+) ?\|$", statement, text)
    return _CHECKLIST.sub(statement, text)
