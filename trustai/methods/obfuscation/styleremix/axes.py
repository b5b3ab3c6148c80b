"""The seven style axes, their ten measures and their sixteen styles."""

from typing import Literal, NamedTuple, get_args

Axis = Literal["length", "function_words", "grade_level", "formality", "sarcasm", "voice", "type"]
Type = Literal["persuasive", "expository", "narrative", "descriptive"]
Classified = Literal["formality", "sarcasm", "voice", Type]
"""The measures that take a classifier. The others are formulas."""
Style = Literal[
    "long", "short", "more_function_words", "fewer_function_words", "high_grade", "low_grade",
    "formal", "informal", "sarcastic", "sincere", "active", "passive", Type,
]  # fmt: skip


class Effect(NamedTuple):
    axis: Axis
    measure: str
    sign: int


_PAIRS: dict[Axis, tuple[Style, Style]] = {
    "length": ("long", "short"),
    "function_words": ("more_function_words", "fewer_function_words"),
    "grade_level": ("high_grade", "low_grade"),
    "formality": ("formal", "informal"),
    "sarcasm": ("sarcastic", "sincere"),
    "voice": ("active", "passive"),
}
EFFECTS: dict[Style, Effect] = {
    **{
        style: Effect(axis, axis, sign)
        for axis, pair in _PAIRS.items()
        for style, sign in zip(pair, (1, -1), strict=True)
    },
    **{style: Effect("type", style, 1) for style in get_args(Type)},
}
STYLES: dict[tuple[str, int], Style] = {(effect.measure, effect.sign): style for style, effect in EFFECTS.items()}
"""That raises or lowers a measure."""


def styles_of(axis: Axis) -> list[Style]:
    return [style for style, effect in EFFECTS.items() if effect.axis == axis]
