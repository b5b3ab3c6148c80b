"""Attribution from counted features, on scikit-learn. They take seconds to fit, so none is stored."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import VarianceThreshold
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from trustai.errors import InputError
from trustai.methods.obfuscation.corpus import FEWEST_TEXTS
from trustai.methods.obfuscation.evaluation.blocks import Ensemble, Forest, StyleOnly, Stylometer
from trustai.methods.obfuscation.stylometry import style_features

CHARACTER_RUNS = {1: 50, 2: 39, 3: 20}
"""How many of the commonest runs of each length are features."""


class Fitted:
    def __init__(self, spec: Stylometer, known: pl.DataFrame) -> None:
        texts = [f"{text:3}" for text in known["text"]]
        self._runs = [
            TfidfVectorizer(analyzer="char", ngram_range=(n, n), max_features=most, use_idf=False, norm="l1").fit(texts)
            for n, most in CHARACTER_RUNS.items()
            if not isinstance(spec, StyleOnly)
        ]
        features = self._features(texts)
        if not features.std(0).any():
            raise InputError("The texts to learn from are all alike, so no classifier can tell their authors apart.")
        self._varying = VarianceThreshold().fit(features)
        self._scaler = StandardScaler().fit(features := self._varying.transform(features))
        self._classifier = _classifier(spec, features.shape[1])
        self._classifier.fit(self._scaler.transform(features), known["author"].str.to_lowercase().to_numpy())
        self.authors: list[str] = [*self._classifier.classes_]

    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, authors]"""
        if not texts:
            return np.zeros((0, len(self.authors)))
        features = self._scaler.transform(self._varying.transform(self._features(texts)))
        return np.asarray(self._classifier.predict_proba(features))

    def _features(self, texts: Sequence[str]) -> np.ndarray:
        """Square roots, since the counts are rare and their shares skewed."""
        shares = np.hstack([style_features(texts), *(runs.transform(texts).toarray() for runs in self._runs)])
        return np.asarray(np.sqrt(shares))


def _classifier(spec: Stylometer, features: int) -> Any:
    if isinstance(spec, Forest):
        return RandomForestClassifier(spec.trees, class_weight="balanced", random_state=spec.seed)
    if isinstance(spec, Ensemble):
        member = CalibratedClassifierCV(LinearSVC(C=0.01, class_weight="balanced"), cv=FEWEST_TEXTS, ensemble=False)
        drawn = min(spec.features, features)
        return BaggingClassifier(member, spec.members, max_features=drawn, bootstrap=False, random_state=spec.seed)
    return LogisticRegression(alpha=50, class_weight="balanced", max_iter=1000)
