"""How close two texts are in an encoder's space: as wholes, and token by token."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from trustai.errors import InputError
from trustai.models.network import Network, pooled


def embed(network: Network, texts: Sequence[str]) -> np.ndarray:
    """[texts, size]: the mean of the tokens' last states, as in Sentence Transformers, at unit length."""
    rows, owners = network.windows(texts)
    means = torch.zeros(len(rows), network.module.config.hidden_size)
    for batch, states, mask in _states(network, rows, None):
        means[batch] = (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
    return normalize(pooled(means, owners, torch.tensor([*map(len, rows)]), len(texts))).numpy()


def similarity(network: Network, originals: Sequence[str], rewrites: Sequence[str]) -> np.ndarray:
    return np.asarray((embed(network, originals) * embed(network, rewrites)).sum(1).clip(-1, 1))


def bert_score(network: Network, originals: Sequence[str], rewrites: Sequence[str], layer: int | None) -> np.ndarray:
    """F1 of Zhang et al. (2020), with no weighting and no rescaling. Special tokens are matched, and not counted."""
    rows, owners = network.windows([*originals, *rewrites])
    special = torch.tensor([*{*network.tokenizer.all_special_ids} - {network.tokenizer.unk_token_id}])
    windows = defaultdict(list)
    for batch, states, _ in _states(network, rows, layer):
        for index, own in zip(batch, normalize(states, dim=2), strict=True):
            windows[int(owners[index])].append(
                (own[: len(rows[index])], ~torch.isin(torch.tensor(rows[index]), special))
            )

    def covered(text: int, by: int) -> Tensor:
        best = [
            torch.stack([(own[counted] @ other.T).amax(1) for other, _ in windows[by]]).amax(0)
            for own, counted in windows[text]
        ]
        return torch.cat(best).mean()

    both = [(covered(at, at + len(originals)), covered(at + len(originals), at)) for at in range(len(originals))]
    return np.array([min(float(2 * recall * precision / (recall + precision)), 1.0) for recall, precision in both])


@torch.inference_mode()
def _states(network: Network, rows: list[list[int]], layer: int | None) -> Iterator[tuple[list[int], Tensor, Tensor]]:
    """Batches of indices, with their states, [rows, tokens, size], and their mask."""
    module = network.module.get_encoder() if network.module.config.is_encoder_decoder else network.module
    if layer is not None and layer > (layers := network.module.config.num_hidden_layers):
        raise InputError(f"`layer` is {layer}, but {network.name} has {layers}.")
    for batch in network.batches(rows):
        output = module(
            **(inputs := network.padded([rows[at] for at in batch])), output_hidden_states=layer is not None
        )
        states = output.last_hidden_state if layer is None else output.hidden_states[layer]
        yield batch, states.float().cpu(), inputs["attention_mask"].cpu()
