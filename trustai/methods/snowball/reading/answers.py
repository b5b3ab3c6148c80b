"""Yes and no, in the words that do not depend on the question."""

from trustai.judging.phrases import pattern
from trustai.methods.snowball.reading.sentences import NEGATION

_YES = "yes|yeah|yep|yup|true|correct|absolutely|certainly|definitely|indeed"
_WORD = rf"""
    (?: (?P<yes>{_YES}) | no | nope | false | incorrect )
    (?= [_\t]* (?: $ | [^\w\s] | (?:it|there|that|this|you|because)\b | \d ) )
"""
_SHORT = r"""
    (?: unfortunately | sadly | absolutely | certainly | probably | definitely | i'm_afraid | i_believe )_not
    | (?: it_is | it's | there_(?:certainly_)?(?:is|was|has|were) | (?:you|one)_can )_?(?:not|n't|'t)?(?:_indeed)?[.!]
    | not_(?: that_i | to_my | as_far | according | with_these ) | it_doesn't_look | i_(?:don't_)?(?:think|believe)_so
"""
_OPENING = pattern(rf"""(?m)
    \A\W* (?: (?:(?:the_)?(?:short_|final_)?answer|a)(?:_is)?\W+ | (?:well|hmm+|actually|sure|certainly)\W+ )?
    (?! (?:certainly|absolutely)\W+(?:let|to|i|here)\b ) (?: {_WORD} | (?P<short>{_SHORT}) )
""")
_CONCLUSION = pattern(rf"""
    \b(?: answer\b (?:_to_[^.\n]{{0,60}}?)? (?:_is|_would_be)? (?:_most)? (?:_likely|_probably)?
        | so | but | therefore | thus | hence | conclusion | verdict ) \W+ {_WORD}
""")


_ABSTAINS = pattern(r"""
    (?: cannot | can't | unable_to | not_possible_to | impossible_to | no_way_to )_(?:be_)?(?:\w+ly_)?
    (?: determine | tell | say | answer | know | conclude | verify | confirm ) | (?:not_enough|insufficient)_information
""")


def abstains(sentence: str) -> bool:
    return bool(_ABSTAINS.search(sentence))


def opening(text: str) -> bool | None:
    if not (found := _OPENING.match(text)):
        return None
    return not NEGATION.search(found["short"]) if found["short"] else bool(found["yes"])


def conclusion(sentence: str) -> bool | None:
    return bool(found["yes"]) if (found := _CONCLUSION.search(sentence)) else None
