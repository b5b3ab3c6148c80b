"""All that a method's author must learn: Method, Stage, and the Context that a stage runs in."""

from trustai.stages.load_images import LoadImages
from trustai.stages.load_table import Load, LoadTable
from trustai.stages.load_texts import LoadTexts
from trustai.stages.method import Method
from trustai.stages.stage import Stage
from trustai.stages.tuned import Tuned
from trustai.stages.view import (
    Ask,
    Chart,
    Compass,
    Diversity,
    Examples,
    Gallery,
    Listing,
    Plot,
    Rating,
    Shares,
    TradeOff,
    View,
)

__all__ = [
    "Ask",
    "Chart",
    "Compass",
    "Diversity",
    "Examples",
    "Gallery",
    "Listing",
    "Load",
    "LoadImages",
    "LoadTable",
    "LoadTexts",
    "Method",
    "Plot",
    "Rating",
    "Shares",
    "Stage",
    "TradeOff",
    "Tuned",
    "View",
]
