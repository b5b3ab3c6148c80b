"""How a text is placed on a style axis."""

from collections.abc import Callable, Sequence

lazy import numpy as np

from trustai.spec import Spec
from trustai.stages.measures import Scorer
lazy from trustai.methods.obfuscation.stylometry import FORMULAS
lazy from trustai.stages.context import Context


class Gauge(Spec):
    measure: str
    scorer: Scorer | None = None
    """Without one, the measure is a formula."""

    def open(self, ctx: Context) -> Callable[[Sequence[str]], np.ndarray]:
        if not self.scorer:
            return lambda texts: np.array([*map(FORMULAS[self.measure], texts)], float)
        score = self.scorer.open(ctx)
        return lambda texts: score(texts, texts).astype(float)
