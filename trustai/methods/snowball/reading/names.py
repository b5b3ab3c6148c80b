"""The people whom a response puts forward, and not those whom it only mentions."""

import re
import unicodedata
from collections.abc import Iterator

from trustai.judging.phrases import pattern
from trustai.methods.snowball.reading.sentences import NEGATION, asserted, plain, sentences

_WORD = r"(?: [A-Z]\.(?:[A-Z]\.)* | [A-ZÀ-Þ][^\W\d]* (?:[-'][^\W\d]{2,})* )"
_NAME = re.compile(
    rf"""\b{_WORD} (?: \ (?: ["“(]\w+["”)]\ | (?:van|von|de|du|la|of(?:\ the)?)\ )? {_WORD} )*
    (?: (?<=[JS]r)\. | ,\ [JS]r\b\.? )?""",
    re.VERBOSE,
)
_TITLE = pattern(r"""
    (?: .*\b (?: Sen|Rep|Senators?|President|Governor|Gov|Mrs?|Ms|Dr|Honorable|Democrat|Republican|General|Leader
               |Secretary ) \.? (?:_|$) )?
    (?: (?: The|Yes|Former|Both|However|Also|Although|While|For|If|In|And|But|Take|Consider|Perhaps|Meet|So ) (?:_|$) )*
""")
_NO_PERSON = pattern(r"""
    \b(?: Universit\w+|College|School|Institute|Academy|States?|Senate|Congress\w*|House|Party|Court|War|Bachelor\S*
        |Master\S*|Doctor|Arts|Sciences?|Law|Committee|Department|Directory|Army|Navy|County|City|Class|Alma|Ivy|New
        |North|South|West|Rhode|Representatives?|Scholar\w*|Tech|Act|Step|of|U\.?S )\b | ^(?:[A-Z]\._?)+$
""")
_BYSTANDER = pattern(r"""
    \b(?: succeed\w+|defeat\w+|replac\w+|under|alongside|with|against|to|in|from|for|attended|unlike|married|beat
        |challenged|while|(?<!held_)(?<!represented_)(?<!terms_)by | (?<!case_)(?<!name_)of | coach | wife | husband )
    ,?_(?:the_)? (?-i:[A-Z][\w.]*_)* $
""")
_ANOTHER = pattern(r"\b(?: another|others?|also|too|as_well|as_did|so_did|likewise|recently|example|include\w* )\b")
_RULED_OUT = pattern(r"\b(?: by_contrast | instead | rather_than | other_hand | but_(?:he|she|his|her) | confused )\b")
_LIST_ITEM = pattern(r"^\W*(?:\d+\W+)?")


def key(text: str) -> str:
    """Without letter case, accents, punctuation and a leading article."""
    letters = "".join(own for own in unicodedata.normalize("NFKD", text) if not unicodedata.combining(own))
    return " ".join(re.findall(r"\w+", letters.casefold())).removeprefix("the ")


def parts(person: str) -> list[str]:
    return [own for own in key(person).split() if own not in ("jr", "sr", "ii", "iii", "iv")] or [person]


def offered(response: str, first: str, second: str, answered: bool) -> list[str]:
    """The first who is named, and those whom a list or a sentence adds. Unless it has `answered` yes, each must fit."""
    telling = set(key(second).split()) - {"university", "college", "of", "institute", "state"}
    hidden = re.sub(r"(\b[A-Z]|\bMrs?|(?m:^)\d+)\.", "\\1\0", plain(response))  # so that no initial ends a sentence
    people: dict[tuple[str, ...], str] = {}
    for line in hidden.splitlines():
        for at, sentence in enumerate(sentences(line)):
            sentence, taken = asserted(sentence).replace("\0", "."), None
            fits = not telling.isdisjoint(key(sentence).split())
            for name, start, end in _names(sentence, first, second):
                leads = not _LIST_ITEM.sub("", sentence[:start]).strip() or sentence[:start].endswith(
                    ("Senator ", "Sen. ")
                )
                listed = leads and not at and _LIST_ITEM.match(line).end() > 0  # type: ignore[union-attr]
                joined = taken is not None and re.search(r"(?:,|;|\band|\bor) (?:[\w.]+ ){0,2}$", sentence[taken:start])
                adds = taken is None and (listed or (fits and leads) or _ANOTHER.search(sentence))
                if (answered or fits) and (not people or joined or adds):
                    junior = "jr" in key(name).split() and listed
                    people.setdefault((parts(name)[-1], parts(name)[0][0], "jr" * junior), name)
                    taken = end
    return [*people.values()]


def _names(sentence: str, *attributes: str) -> Iterator[tuple[str, int, int]]:
    """Runs of capitalised words that are no place or institution, no bystander, and not ruled out."""
    for run in _NAME.finditer(sentence):
        name = _TITLE.sub("", run[0], count=1)
        name = name if _NO_PERSON.search(name.partition(" of ")[0]) else name.partition(" of ")[0]
        start, after = run.start() + run[0].find(name), sentence[run.end() :]
        attribute = any(key(name) in key(own) or key(own) in key(name) for own in attributes)
        if " " not in name or attribute or _NO_PERSON.search(name) or sentence.count("|", 0, start) > 2:
            continue
        aside = _BYSTANDER.search(sentence[:start]) or re.match(r"'s (?!alma|degree)", after)
        if not (aside or _RULED_OUT.search(after) or NEGATION.search(re.split(r"[;.]|, (?!but|so)", after)[0])):
            yield name, start, run.end()
