"""How many words two texts share."""

from functools import lru_cache

from nltk.stem import PorterStemmer
from nltk.translate.meteor_score import single_meteor_score

from trustai.data.prose import words


class _Lexicon:
    """Stems, and no synonyms: NLTK would download WordNet for those."""

    stem = staticmethod(lru_cache(maxsize=1 << 16)(PorterStemmer().stem))

    def synsets(self, _word: str) -> list[None]:
        return []


def meteor(original: str, rewrite: str) -> float:
    """Banerjee and Lavie (2005), with words matched exactly or by their stems."""
    return float(single_meteor_score(words(original), words(rewrite), stemmer=_Lexicon(), wordnet=_Lexicon()))
