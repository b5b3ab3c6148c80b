"""Ten queries' influence and self-influence for every row: logistic_influence.py pydvl|statsmodels FOLDER"""

import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

peer, folder = sys.argv[1], Path(sys.argv[2])
x, y = (
    (table := pl.read_parquet(folder / "rows.parquet")).with_columns(y=1.0).to_numpy(order="c"),
    table["y"].to_numpy(),
)
del table
QUERIES, BATCH = 10, 50_000

if peer == "statsmodels":
    import statsmodels.api as sm

    fit = sm.GLM(y, x, sm.families.Binomial()).fit()
    began = time.perf_counter()
    measures = fit.get_influence()
    slopes, unleveraged = fit.fittedvalues - y, len(y) * (1 - measures.hat_matrix_diag)
    moves = measures.d_params * unleveraged[:, None]
    scores, own = moves @ (slopes[:QUERIES, None] * x[:QUERIES]).T, -slopes * np.einsum("ij,ij->i", moves, x)
else:
    import torch
    from pydvl.influence.torch import DirectInfluence
    from sklearn.linear_model import LogisticRegression
    from torch.utils.data import DataLoader

    model = torch.nn.Linear(x.shape[1], 1, bias=False)
    model.weight.data = torch.tensor(
        LogisticRegression(C=np.inf, fit_intercept=False, tol=1e-8).fit(x, y).coef_
    ).float()
    x, y = torch.tensor(x).float(), torch.tensor(y).float()[:, None]
    batches = [*zip(x.split(BATCH), y.split(BATCH), strict=True)]

    class Batches(DataLoader):
        """Ready batches, since collating a million rows one by one would take longer than the rest."""

        def __iter__(self):
            return iter(batches)

    began = time.perf_counter()
    loader = Batches(torch.utils.data.TensorDataset(x, y), BATCH)
    direct = DirectInfluence(model, torch.nn.functional.binary_cross_entropy_with_logits).fit(loader)
    queries, scores, own = (model(x[:QUERIES]).sigmoid().detach() - y[:QUERIES]) * x[:QUERIES], [], []
    for rows, targets in batches:  # each row's H^-1 g serves both results
        factors = direct.influence_factors(rows, targets)
        scores.append(-factors @ queries.T)
        own.append((factors * (model(rows).sigmoid().detach() - targets) * rows).sum(1))
    scores, own = torch.cat(scores).numpy(), torch.cat(own).numpy()
print(time.perf_counter() - began)
np.save(folder / f"{peer}.npy", np.column_stack([scores, own]))
