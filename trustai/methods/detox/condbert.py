"""CondBERT (Dale et al., 2021): a lexicon finds toxic words, and a masked language model proposes mild ones."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import cosine_similarity

from trustai.data.pieces import free_words
from trustai.data.prose import Span, cased_like, replaced, words
from trustai.errors import InputError
from trustai.models.encoding import token_texts
from trustai.models.network import Network
from trustai.training.infilling import mask_token, masked

PROPOSALS = 10
Lexicon = dict[str, float]


def learn_lexicon(mild: Sequence[str], toxic: Sequence[str]) -> Lexicon:
    """Each word's weight in a logistic regression that tells the two corpora apart."""
    if not any(map(words, mild)) or not any(map(words, toxic)):
        raise InputError("CondBERT's two corpora must both have words.")
    counts = (counter := CountVectorizer(analyzer=words, binary=True)).fit_transform([*mild, *toxic])
    fitted = LogisticRegression(class_weight="balanced", max_iter=1000).fit(
        counts, np.arange(counts.shape[0]) >= len(mild)
    )
    return dict(zip(counter.get_feature_names_out(), fitted.coef_[0].tolist(), strict=True))


def toxic_words(text: str, lexicon: Lexicon, threshold: float) -> list[Span]:
    """Those above the threshold, and above half of the text's highest weight."""
    weights = {span: lexicon.get(" ".join(words(span.of(text))), 0) for span in free_words(text)}
    least = max(threshold, max(weights.values(), default=0) / 2)
    return [span for span, weight in weights.items() if weight > least]


class Replacer:
    def __init__(self, network: Network, lexicon: Lexicon, penalty: float, similarity_weight: float) -> None:
        self._network, self._similarity_weight, self._texts = network, similarity_weight, token_texts(network.tokenizer)
        costs = [
            penalty * max(0, lexicon.get(text[1:].lower(), 0)) if text[:1] == " " and text[1:].isalpha() else torch.inf
            for text in self._texts
        ]
        self._costs = torch.tensor(costs, device=network.module.device)

    @torch.inference_mode()
    def replace(self, texts: Sequence[str], masks: Sequence[Sequence[Span]]) -> list[str | None]:
        """Each word alone, with the original before its text so that the meaning shows. None if that is too long."""
        network, rows, places, originals, fits = self._network, [], [], [], []
        for text, spans in zip(texts, masks, strict=True):
            tokens, located = network.locate(text, spans, special=True)
            fits.append(2 * len(tokens) <= network.context)
            for word in located if fits[-1] else ():
                rows.append([*tokens, *masked(tokens, [word], mask_token(network))[1:]])
                places.append(len(tokens) + word.start - 1)
                originals.append(tokens[word])
        embeddings, chosen = network.module.get_input_embeddings().weight, [""] * len(rows)
        for batch in network.batches(rows):
            with network.logits_at((torch.arange(len(batch)), torch.tensor([places[at] for at in batch]))):
                logits = network.module(**network.padded([rows[at] for at in batch])).logits[0]
            merit, proposed = (logits[:, : len(self._costs)].float().log_softmax(1) - self._costs).topk(PROPOSALS + 1)
            meant = torch.stack([embeddings[originals[at]].mean(0) for at in batch])[:, None]
            merit += self._similarity_weight * cosine_similarity(embeddings[proposed], meant, 2)
            for at, tokens in zip(batch, proposed.gather(1, merit.argsort(1, descending=True)).tolist(), strict=True):
                was = network.tokenizer.decode(originals[at]).strip().lower()
                chosen[at] = next(word for token in tokens if (word := self._texts[token][1:]).lower() != was)
        new = iter(chosen)
        return [
            replaced(text, spans, [cased_like(next(new), span.of(text)) for span in spans]) if fit else None
            for text, spans, fit in zip(texts, masks, fits, strict=True)
        ]
