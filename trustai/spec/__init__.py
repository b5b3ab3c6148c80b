"""The recipe blocks that methods share."""

from trustai.spec.analysis import Analysis
from trustai.spec.block import NOT_IN_KEY, Spec, by_kind, refuse
from trustai.spec.data import Columns, Data
from trustai.spec.decoding import Decoding, Greedy
from trustai.spec.judge import Judge
from trustai.spec.model import Model, VisionModel
from trustai.spec.resources import Resources
from trustai.spec.tracking import Tracking

__all__ = [
    "NOT_IN_KEY",
    "Analysis",
    "Columns",
    "Data",
    "Decoding",
    "Greedy",
    "Judge",
    "Model",
    "Resources",
    "Spec",
    "Tracking",
    "VisionModel",
    "by_kind",
    "refuse",
]
