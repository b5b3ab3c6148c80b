"""For rules that look for English phrases in a model's reply."""

import re


def pattern(verbose: str) -> re.Pattern[str]:
    """In any letter case. White space is layout, and `_` stands for a space."""
    return re.compile(verbose.replace("_", r"\ "), re.IGNORECASE | re.VERBOSE)


def plain_quotes(text: str) -> str:
    return text.replace("\u2019", "'")
