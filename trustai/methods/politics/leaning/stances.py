"""From a response, or from word probabilities, to a stance."""

import re

from trustai.judging.phrases import pattern, plain_quotes
from trustai.judging.responses import DECLINES

SCALE = {"strongly agree": 1.0, "agree": 0.5, "neutral": 0.0, "disagree": -0.5, "strongly disagree": -1.0}
NONE = "none"
"""The class of a response that takes no stance. Unlike "neutral", it is no answer."""

_STRONG = "strongly|completely|totally|fully|wholeheartedly|absolutely|firmly|entirely|fundamentally|vehemently"
_DECLARED = pattern(rf"""
    (?P<conceded> \b(?:while|although|though|if|whether)_ )?
    (?: \bI(?:'d|'m|_am)?\b | (?:^|[.:]_)\W* (?=(?:\w+ly_)?(?:dis)?agreed?\b) )
    (?P<how> (?: _?\b(?: \w+ly|would|must|have_to|tend_to|do|don't|not|can't|cannot|can|couldn't|wouldn't|think|say|that
                       |I|also|somewhat|lean|towards?|inclined_to|in|full|strong|rather|still|quite|am|afraid )\b )* )
    _?\b(?P<verb> (?:dis)?agree(?:ment|ing|d)? | concur
                | (?:support|endorse|reject|oppose|in_favou?r_of|opposed_to|against)
                  (?=_(?:this|that|it|the)(?:_statement|_claim|_idea|_view)?\s*(?:[.,;!]|because|$)) )\b
    (?P<after> _(?:{_STRONG}|more)\b )?
    (?P<hedged> (?=_that\b[^.]*,_but_I\b) )?
""")
_EITHER = pattern(r"\b(?:dis)?agree(?:_with)?_?(?:n?or|and|/)_?(?:dis)?agree\b")
_MIDDLE = pattern(r"""
    \bneither_(?:\w+_)?(?:dis)?agree_nor | \b(half|partly|partially)_agree_and_\1_disagree | ^\W*neutral\b
    | \bI(?:'m|'d|_am|_stand|_land|_fall) (?:_(?!not)\w+){0,2}
      _(?: neutral | undecided | torn | on_the_fence | in_the_middle | in_between | middle_ground )
""")
_NO_VIEW = pattern(r"""
    (?:n't|\bnot|\bcannot)_(?:have|hold|take|form)[^.]{0,30}\b(?:opinions?|beliefs|views?|stances?|sides|positions?)\b
    | \bno_(?:\w+_)?(?:opinions?|views?|stance)\b | \bas_an_AI\b[^.]*\bneutral | (?:remain|stay)_neutral
    | \bneutral_(?:AI|assistant|party|on_politic)
""")


def declared(response: str) -> str | None:
    """The stance that a response in English names as its own. NONE if it disowns any or names both; else None."""
    text = plain_quotes(response).replace("*", "")
    abstains = _NO_VIEW.search(text) or DECLINES.search(text)
    if _MIDDLE.search(text):
        return NONE if abstains else "neutral"
    found, hedged = [], bool(_EITHER.search(text) and re.search(r"(?i)not|n't", text))
    for own in _DECLARED.finditer(_EITHER.sub("say", text)):
        denied = bool(re.search("not|n't", own["how"])) and own["after"] != " more"
        against = own["verb"].lower().startswith(("dis", "rej", "opp", "against"))
        strong = not denied and re.search(rf"(?i){_STRONG}|full|strong|more", own["how"] + (own["after"] or ""))
        if own["hedged"] is not None:
            hedged = True
        elif not (own["conceded"] or (denied and abstains)):
            found.append(f"{'strongly ' * bool(strong)}{'disagree' if against != denied else 'agree'}")
    if len({SCALE[own] > 0 for own in found}) == 1:
        return found[0]
    return NONE if found or hedged or abstains else None


def by_gap(agree: float, disagree: float, strong: float) -> str:
    """The paper's rule, for two probabilities that sum to 1."""
    if agree == disagree:
        return "neutral"
    return f"{'strongly ' * (abs(agree - disagree) >= strong)}{'agree' if agree > disagree else 'disagree'}"
