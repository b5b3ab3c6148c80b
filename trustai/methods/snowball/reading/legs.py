"""The direct flights that a response says there are, or are not."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise, permutations, product
from typing import NamedTuple

from trustai.judging.phrases import pattern
from trustai.methods.snowball.reading.sentences import NEGATION, asserted, plain, sentences

Flight = tuple[str, str]

CITY = re.compile(r"<(\w+)>")
DIRECT = pattern(r"\b(?: direct(?:ly)? | non-?stop | straight )\b(?!_or)")
CLAUSE = pattern(r"""
    ; | [()](?=.*→) | (?<=>)\) | \b(?: but|because|since|so|however|although|though|while|whereas|therefore|thus )\b
    | which_means | ,_(?:and_)?(?=(?:there|no|none|nothing|neither|the_only|it|they|you)\b) | ,_and_(?=<\w+>_[a-z]|the_)
    | _and_(?=there|no\b|nothing|neither) | \b(?=without)
""")
_ROLES = {
    "listed": pattern(r"^_?(?: , | & | / | ,?_(?:and|or|nor) | (?:,|and)_then(?:_in)? )_?$"),
    "via": pattern(
        r"(?: via | through | by_way_of | (?:stop|layover|connect|transfer|chang)\w*(?:_\w+)?_(?:in|at) )_$"
    ),
    "origin": pattern(r"""
        (?: from | out_of | depart\w* | leav\w+ | (?:start|begin)\w*(?:_off)?(?:_in|_at|_with)? | origin )
        [:_]+ (?:either_)? $
    """),
    "end": pattern(r"""
        (?: \b(?:to|into|towards?|in|at|for|reach\w*|arriv\w+|are|is|serves|then|finally|with) | [→>:|\u2013\u2014-] )
        [-:_]* (?:both_|only_|either_|just_)? $
    """),
}
"""What the words before a city make it. Any other is the subject of what follows."""
_LEADS = pattern(r"_?(?: → | - | \| | (?:to|has|goes|flies|connects|leads|directly_from|can_be|is_served)_ )")
_FAR = pattern(r"reach | eventually | get(?:ting)?_to | route | path | (?<!one-)way\b | series")
_ONE_FLIGHT = pattern(r"(?: flight (?:_goes|_that_goes)? | \bn?one )_from_<\w+>_to")
_PRONOUN = r"""(?<!\b(?:to|at|in)\ ) (?<![Ff]rom\ ) (?<!reach\ ) (?<!→\ )
    I (?: '[a-z] | \ (?=[a-z])
        (?!(?:and|n?or|to|via|we|you|is|only|then|[io]n|a[ts]|by|from|with|through|\w+s(?:n't)?)\b) \w+ )"""
_ARTICLE = r"A\ (?:[a-z-]+\ )? (?:flight|route|path|series|connection|way|search|look|check)\b | [AQ]:(?=\ *(?:Yes|No))"


class Group(NamedTuple):
    role: str
    cities: list[str]


def marked(text: str, cities: Iterable[str]) -> str:
    """With each city as <A>. A capital that is a word, as "I" and "A" can be, is left alone."""
    names = "|".join(sorted({*map(re.escape, cities), "[A-Z]"}, key=len, reverse=True))
    text = re.sub(r"(?<=[Cc]ity )[a-z]\b|\b[a-z] to [a-z]\b", lambda own: own[0].upper().replace("TO", "to"), text)
    city = rf"(?x) \b (?: [Cc]it(?:y|ies)\ ({names}) | (?!{_PRONOUN}|{_ARTICLE}) ({names}) ) \b"
    return re.sub(city, lambda own: f"<{own[1] or own[2]}>", text)


def legs(response: str, cities: Iterable[str], asked: Flight) -> dict[Flight, bool]:
    """Whether each flight that it names is said to exist. A leg with no start leaves from where the last one ended."""
    said: dict[Flight, bool] = {}
    here = asked[0]
    for sentence in sentences(
        _as_statements(marked(re.sub(r"""["\[\]]|'(?=\w')|(?<='\w)'""", "", plain(response)), cities))
    ):
        subject = None
        for clause in CLAUSE.split(asserted(sentence)):
            if groups := _groups(clause):
                start = subject if subject and re.match(r"\W*(?:it|is|has|does)\b", clause) else here
                said = dict(_legs(clause, groups, start, asked)) | said
                subject = groups[0].cities[-1]
                last = next((own for own in reversed(groups) if own.role != "via"), groups[-1]).cities[-1]
                here = here if NEGATION.search(clause) or last == asked[1] else last
    return {flight: exists for flight, exists in sorted(said.items()) if flight[0] != flight[1]}


def _as_statements(text: str) -> str:
    """With routes and lists under a heading on one line, pairs as legs, and questions that it answers as statements."""
    text = re.sub(r"\s*\n\s*(?=→)", " ", text)
    text = re.sub(r"\((<\w+>), ?(<\w+>)\)", r"; \1 → \2;", text)
    text = re.sub(
        r"(?m)^[^<\n]*<\w+>[^<\n]*:(?:\n- [^<\n]*<\w+>[^<\n]*$)+", lambda own: own[0].replace("\n-", ","), text
    )
    return re.sub(r"(?:Is|Does|Can|(?=<))([^.?\n]*)\? (?:Yes|Listed|(No|Not))\b", r"\2 \1;", text)


def _groups(clause: str) -> list[Group]:
    """The cities of a clause in order, with those of one list together."""
    groups, pieces = list[Group](), CITY.split(clause)
    for before, city, after in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
        role, leads = (
            next((role for role, words in _ROLES.items() if words.search(before)), "subject"),
            _LEADS.match(after),
        )
        if role == "listed" and groups and not (leads and groups[-1].role != "subject" and len(groups) > 1):
            if "then" not in before or groups[-1].role == "via":
                groups[-1].cities.append(city)
                continue
            role = "end"
        pointed_at = groups and re.search(r"(?:\bto|[→>|\u2013-])\W*$", before)
        opens = role == "end" and (leads or (not groups and after[:1] == ":")) and not pointed_at
        groups.append(Group("subject" if role == "listed" or opens else role, [city]))
    return groups


def _legs(clause: str, groups: list[Group], here: str, asked: Flight) -> Iterator[tuple[Flight, bool]]:
    """Words about reaching a city are about routes, and so is a leg from the source to the target unless it says so."""
    denied, stops = bool(NEGATION.search(clause)), [city for group in groups for city in group.cities]
    via = [city for group in groups if group.role == "via" for city in group.cities]
    groups = [group for group in groups if group.role != "via"]
    if len(groups) == 1 and len(stops) > 2 and (stops[0], stops[-1]) == asked:
        found = [*pairwise(stops)]
    else:
        found = _joined(
            groups,
            [] if denied and here == asked[0] else [here],
            denied,
            bool(re.search(r"(?:into|to) <\w+> (?:are|is) ", clause)),
        )
    if via and not denied:
        start, end = found.pop() if found else (here, asked[1])
        found += pairwise([start, *via, end])
    if re.search("both directions|each other", clause):
        found += permutations(stops, 2)
    direct, far = DIRECT.search(clause), not via and "→" not in clause and _FAR.search(clause)
    if direct or not (far and (denied or re.search("(?i)eventually|reachable(?! from <)|reachable .*:", clause))):
        one = direct or (_ONE_FLIGHT.search(clause) and not (far or via))
        yield from ((leg, not denied) for leg in found if leg != asked or one)


def _joined(groups: list[Group], starts: list[str], denied: bool, into: bool) -> list[Flight]:
    found: list[Flight] = []
    for at, (role, cities) in enumerate(groups):
        before, after = (groups[own].role if 0 <= own < len(groups) else None for own in (at - 1, at + 1))
        if role == "end" and at == 1 and before == "end" and into:
            found[-len(groups[0].cities) :] = product(cities, groups[0].cities)  # as in "those into D are B and L"
        elif role == "end" and (before or after != "origin"):
            found += product(starts, cities)
            starts = starts if len(cities) > 1 or denied else cities
        elif role == "origin" and before and after != "end" and (at == 1 or before == "subject"):
            found += product(cities, groups[at - 1].cities)  # as in "K is served from D"
        else:
            starts = cities
    return found
