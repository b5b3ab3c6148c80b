import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trustai.data.pieces import accepted, cut, free_words, rejoin
from trustai.data.prose import LONGEST_SENTENCE, blocks, passages, plain, sentences
from trustai.stages.instruct import read_rewrite

DOCUMENT = """# A title

Dr. Smith came at 5 p.m. and stayed, which
nobody had expected. It cost $3.50!

- one item
> a quote

```python
x = "Not prose. At all."
```
| a | b |
"""
PIECES = st.sampled_from(
    ["Word", "a b", ". ", "!", "\n", "\n\n", "- ", "```\n", " ", "é", "😀", "字。", "x" * 400, "\r"]
)


def test_sentences_are_found_in_prose_and_not_in_code_or_tables():
    assert plain(DOCUMENT, sentences(DOCUMENT)) == [
        "A title",
        "Dr. Smith came at 5 p.m. and stayed, which nobody had expected.",
        "It cost $3.50!",
        "one item",
        "a quote",
    ]


@given(st.lists(PIECES).map("".join))
def test_sentences_are_short_and_cover_all_prose_once(text):
    spans = sentences(text)
    prose = "".join(span.of(text) for span, is_prose in blocks(text) if is_prose)
    assert all(0 < end - start <= LONGEST_SENTENCE for start, end in spans)
    for own in (spans, passages(text)):
        assert "".join("".join(plain(text, own)).split()) == "".join(prose.split())


def test_rejoining_keeps_all_but_the_replaced_pieces():
    texts = pl.DataFrame({"id": ["a", "b", "c"], "text": [DOCUMENT, "", "Fails. Twice."]})
    pieces = cut(texts, sentences).with_columns(
        reply=pl.col("source").str.replace("item|cost", "NEW"),
        truncated=pl.col("source").str.contains("cost"),
        error=pl.when(pl.col("source") == "Twice.").then(pl.lit("broken")),
    )
    assert rejoin(texts, pieces)["rewrite", "truncated", "error"].rows() == [
        (DOCUMENT.replace("item", "NEW"), True, None),
        ("", False, None),
        (None, False, "broken"),
    ]


@pytest.mark.parametrize(
    ("source", "reply", "result"),
    [
        ("Good day 😀", "Fine\nday", "Fine day 😀"),
        ("Good day", "...", None),
        ("A long day. " * 9, "A day.", None),
        ("See [this](../a.md)", "See this", None),
        ("See https://a.org/x now", "See the site", None),
        ("He said 你好 twice", "He said it twice", None),
        ("Привет, мир", "Hello", None),
    ],
)
def test_a_reply_that_loses_more_than_words_is_not_used(source, reply, result):
    assert accepted(source, reply) == result


def test_addresses_and_other_scripts_are_not_free_words():
    text = "Don't mail a@b.org, 你好 or `x y`!"
    assert plain(text, free_words(text)) == ["Don't", "mail", "or"]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("~~~~~~~~\nMine.\n~~~~~~~~", ["~~~~~~~~", "Mine.", "~~~~~~~~"]),
        ("````\n```\ncode\n```\n````\nMine.", ["Mine."]),
        ("---\nNote: hello\nMine.\n---", ["---", "Note: hello", "Mine.", "---"]),
        ("a | b\n--- | ---\n1 | 2\n\nMine.", ["Mine."]),
        (
            "> We wrote a long and very angry letter to Dr.\n> Smith today.",
            ["We wrote a long and very angry letter to Dr. Smith today."],
        ),
        ("Run `make clean. Then go` now.", ["Run `make clean. Then go` now."]),
    ],
)
def test_prose_is_told_from_what_only_looks_like_code(text, found):
    assert plain(text, sentences(text)) == found


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        ('Here is the new text:\n\n"Go away."', "Go away."),
        ("Dear Sir:\nGo away.", "Dear Sir:\nGo away."),
        ('"No," he said, "go"', '"No," he said, "go"'),
        ("I cannot help with that.", "Get lost."),
    ],
)
def test_a_chat_models_reply_is_read_without_its_wrapping(reply, read):
    assert read_rewrite("Get lost.", reply) == read
