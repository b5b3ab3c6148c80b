"""Stylometric obfuscation: measure a passage, and push each measure toward that of average English prose."""

import re
from collections import Counter
from random import Random

from wordfreq import zipf_frequency

from trustai.data.pieces import is_latin
from trustai.data.prose import cased_like, plain, replaced, sentences, words
from trustai.methods.obfuscation.english import CONTRACTIONS, FUNCTION_WORDS, SPELLINGS
from trustai.methods.obfuscation.stylometry import function_word_share
from trustai.methods.obfuscation.thesaurus import Similar, replaceable

FUNCTION_WORD_SHARE, COMMAS_PER_WORD, CONTENT_ZIPF, DISTINCT_SHARE = 0.48, 0.07, 4.3, 0.79
"""The means of a thousand paragraphs from Wikipedia and from books."""
OPENERS = "Also", "In fact", "At the same time", "As it is", "For that matter", "After all"
_FLIPS = {a: b for pairs in (CONTRACTIONS, SPELLINGS) for pair in pairs.items() for a, b in (pair, pair[::-1])}
_FLIPPABLE = re.compile(
    rf"(?<!\S)(?<!who )(?<!what )(?<!where )(?:{'|'.join(_FLIPS)})(?= \w)".replace("'", "['\u2019]"), re.IGNORECASE
)
_FILLER = re.compile(r"(?<= )(?:very|really|quite|also) (?=[a-z])")
_JOINT = re.compile(
    r"(?:(?<!&amp)(?<!&[lg]t)(?<!&quot);|,(?= (?:and|but|so|yet) (?:I|we|you|he|she|it|they|there|this|that)\b)) (\w)"
)


def toward_average(text: str, similar: Similar, words_per_sentence: float, rate: float, random: Random) -> str:
    if len(said := words(text)) < 3 or not is_latin(text):
        return text

    def sometimes(pattern: re.Pattern[str], replacement: str, within: str) -> str:
        return pattern.sub(lambda found: found.expand(replacement) if random.random() < rate else found[0], within)

    content = [zipf_frequency(word, "en") for word in said if word not in FUNCTION_WORDS]
    plainer, counts = sum(content) < CONTENT_ZIPF * len(content), Counter(said)
    repeats = {word for word in counts if counts[word] > 1} if len(counts) < DISTINCT_SHARE * len(said) else set()
    each = [_reworded(own, similar, plainer, repeats, rate, random) for own in plain(text, sentences(text))]
    if len(said) > words_per_sentence * len(each):
        each = [_JOINT.sub(lambda found: f". {found[1].upper()}", own) for own in each]
    else:
        each = _joined(each, words_per_sentence)
    if function_word_share(text) < FUNCTION_WORD_SHARE:
        each = [f"{random.choice(OPENERS)}, {_continued(own)}" if random.random() < rate else own for own in each]
    else:
        each = [sometimes(_FILLER, "", own) for own in each]
    if text.count(",") > COMMAS_PER_WORD * len(said):
        each = [sometimes(re.compile(r", (and|but|or|which|so) "), r" \1 ", own) for own in each]
    else:
        each = [sometimes(re.compile(r"(?<=[a-z]) (but|which|while|because) "), r", \1 ", own) for own in each]
    return _FLIPPABLE.sub(lambda found: _flipped(found[0]) if random.random() < 0.5 else found[0], " ".join(each))


def _reworded(sentence: str, similar: Similar, plainer: bool, repeats: set[str], rate: float, random: Random) -> str:
    """Repeated words become similar ones, and others become commoner or rarer ones."""

    def other(word: str) -> str | None:
        own, sign = zipf_frequency(word, "en"), 1 if plainer else -1
        options = [*similar[word.lower()]][:3]
        options = [new for new in options if word.lower() in repeats or sign * (zipf_frequency(new, "en") - own) > 0]
        return cased_like(options[0], word) if options and random.random() < rate else None

    spans = replaceable(sentence, similar)
    return replaced(sentence, spans, [other(span.of(sentence)) for span in spans])


def _joined(each: list[str], average: float) -> list[str]:
    joined = each[:1]
    for own in each[1:]:
        if (
            re.search(r"[a-z]\.$", joined[-1])
            and own.endswith(".")
            and len(words(f"{joined[-1]} {own}")) <= 1.3 * average
        ):
            joint = ", " if own.startswith(("And ", "But ", "So ")) else ", and "
            joined[-1] = joined[-1][:-1] + joint + _continued(own)
        else:
            joined.append(own)
    return joined


def _continued(sentence: str) -> str:
    """As it reads in the middle of another."""
    first = (words(sentence) or [""])[0]
    return (
        sentence[0].lower() + sentence[1:] if first in FUNCTION_WORDS and first.partition("'")[0] != "i" else sentence
    )


def _flipped(phrase: str) -> str:
    key = phrase.replace("\u2019", "'")
    return cased_like(_FLIPS.get(key) or _FLIPS.get(key.lower(), phrase), phrase)
