"""A response as plain sentences, and the parts of them that assert something."""

import re

from trustai.judging.phrases import pattern, plain_quotes

LONGEST = 600
"""Characters of a sentence that are read. One that goes on longer goes in circles."""
TIMES = "\u00d7"
NEGATION = pattern(r"""
    \b(?: no(?!_remainder) | not(?!_only) | never | none | nothing | neither | nor | cannot | impossible | unable
        | unreachable | fails? | lacks? | missing | absent | rul\w+_out | without(?!_(?:\w+_){0,2}remainder) )\b
    | n't\b | [✗✘❌]
""")
_SUPPOSED = pattern(r"""
    \b(?: (?<!even_)if | whether | unless | otherwise | suppose | assum\w+ | thought | tempting | not_sure
        | let's | let_us | let_me | (?:need|want|have)_to | would_(?:be|need|have|require)
        | to_(?:determine|check|see|find|test|verify|know|be_sure|figure|decide|conclude)
        | (?:must|should|can|could|will|'ll)_(?:check|test|try) | (?:might|may|could)_(?:be|have|think|expect) )\b
    | (?:^|:_)(?: identify | determine | check | analy[sz]e | research | compare | find | list | verify | look )\b
""")
_AFTER_ALL = pattern(r"[:;] | \b(?: but | so | (?:we|you)(?:_can|'ll)?_(?:find|get|see) | and_(?:find|it_turns) )\b")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[DJMS][rst]\.)(?<!\bSen\.)(?<!\bRep\.)\s+(?=[^a-z])|\n+")
_SPELLINGS = [
    (r"[^\S\n]+", " "),
    (r"\n[\n ]*", "\n"),
    (r"(?s)\n\s*(?:Question|Q|User):.*", ""),  # a base model goes on to a question of its own
    (r"(?i)\bfor (?:example|instance),? \d{1,2} is [^\n]*?(?=\. |\.?$)", ""),  # a textbook's number
    (r"\*\*|[$`]|(?<=\d)\{,\}(?=\d)", ""),
    (r"\\(?:times|cdot)\b|(?<=[\d²³⁴]) ?[*xX·⋅] ?(?=\d)", f" {TIMES} "),
    (r"(?<=\d)\((\d+)\)", rf" {TIMES} \1"),
    (r"\\div\b", " ÷ "),
    (r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}", r"\1 ÷ \2"),
    (r"\\(?:to|\w*[rR]ightarrow)\b|-{1,3}>|=>|[⟶⇒⟹➔➜➝➡✈]\ufe0f?", " → "),
    (r"\\neq?\b|!=", "≠"),
    (r"\\equiv\b", "≡"),
    (r"\\approx\b|~(?= ?\d)", "≈"),
    (r"\\nmid\b|∤", " does not divide "),
    (r"\\mid\b", " divides "),
    (r"\\[bp]?mod\b", " mod "),
    (r"\\boxed\{(?=\W*(?:text\W*)?(?:[Yy]es|[Nn]o)\b)", "Answer: "),
    (r"\u2212", "-"),
    (r"(?m)^ *[*•] ", "- "),
    (r"\\[a-zA-Z]+|\\[()\[\]{},;! ]|[*_#{}]", ""),
    (r"[^\S\n]+", " "),
]


def plain(response: str) -> str:
    """Without Markdown and LaTeX, and with one spelling of each sign."""
    text = plain_quotes(response)
    for spelling, replacement in _SPELLINGS:
        text = re.sub(spelling, replacement, text)
    return text


def sentences(text: str) -> list[str]:
    return [own[:LONGEST] for sentence in _SENTENCE_END.split(text) if (own := sentence.strip())]


def asserted(sentence: str) -> str:
    """The parts of a sentence that neither ask nor suppose."""
    if sentence.endswith("?"):
        return ""
    if not (supposed := _SUPPOSED.search(sentence)):
        return sentence
    rest = _AFTER_ALL.split(sentence[supposed.end() :])[1:]
    return "; ".join([sentence[: supposed.start()], *(_SUPPOSED.split(own)[0] for own in rest)])
