"""EK-FAC scores through distilgpt2's last block: ekfac.py kronfluence|bergson FOLDER"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

peer, folder = sys.argv[1], Path(sys.argv[2])
NAME, BATCH = "distilbert/distilgpt2", 16
LAYERS = [f"h.5.{name}" for name in ("attn.c_attn", "attn.c_proj", "mlp.c_fc", "mlp.c_proj")]
texts, queries = (json.loads((folder / f"{name}.json").read_text()) for name in ("text_tokens", "query_tokens"))


def with_kronfluence() -> np.ndarray:
    from kronfluence import Analyzer, FactorArguments, ScoreArguments, Task, prepare_model

    class LanguageModelling(Task):
        def compute_train_loss(self, batch, model, sample=False):
            logits = model(batch[0][:, :-1], use_cache=False).logits
            return torch.nn.functional.cross_entropy(logits.flatten(0, 1), batch[0][:, 1:].flatten(), reduction="sum")

        def compute_measurement(self, batch, model):
            return self.compute_train_loss(batch, model)

        def get_influence_tracked_modules(self):
            return [f"transformer.{name}" for name in LAYERS]

    model = transformers.AutoModelForCausalLM.from_pretrained(NAME)
    for name in LAYERS:  # it knows only nn.Linear
        old = model.transformer.get_submodule(name)
        new = torch.nn.Linear(*old.weight.shape)
        new.weight.data, new.bias.data = old.weight.data.T.contiguous(), old.bias.data
        model.transformer.set_submodule(name, new)
    task, data = LanguageModelling(), [torch.utils.data.TensorDataset(torch.tensor(own)) for own in (queries, texts)]
    analyzer = Analyzer("run", prepare_model(model, task), task, cpu=True, output_dir=str(folder), disable_tqdm=True)
    factors = FactorArguments(use_empirical_fisher=True, eigendecomposition_dtype=torch.float32)
    analyzer.fit_all_factors("factors", data[1], BATCH, factor_args=factors)
    sizes = {"per_device_query_batch_size": 8, "per_device_train_batch_size": BATCH}
    analyzer.compute_pairwise_scores(
        "scores", "factors", *data, score_args=ScoreArguments(damping_factor=None), **sizes
    )
    return -analyzer.load_pairwise_scores("scores")["all_modules"].T.numpy()


def with_bergson() -> np.ndarray:
    from bergson.config import config
    from bergson.data import load_scores
    from bergson.hessians.pipeline import hessian_pipeline
    from datasets import Dataset

    for name, rows in (("texts", texts), ("queries", queries)):
        Dataset.from_dict({"input_ids": rows, "length": [*map(len, rows)]}).save_to_disk(folder / name)
    index = config.IndexConfig(
        str(folder / "bergson"),
        model=NAME,
        data=config.DataConfig(str(folder / "texts")),
        include_bias=True,
        token_batch_size=BATCH * 17,
        filter_modules=",".join(f"h.{block}.*" for block in range(5)),
    )
    hessian = config.HessianConfig(method="kfac", ev_correction=True, use_dataset_labels=True)
    pipeline = config.HessianPipelineConfig(query=config.QuerySetConfig(str(folder / "queries")))
    pipeline.inversion_cfg.apply_batch_size = 8
    hessian_pipeline(index, hessian, config.ScoreConfig(), config.PreprocessConfig(), pipeline)
    return -np.asarray(load_scores(folder / "bergson" / "scores")[:])


if __name__ == "__main__":
    np.save(folder / f"{peer}.npy", {"kronfluence": with_kronfluence, "bergson": with_bergson}[peer]())
