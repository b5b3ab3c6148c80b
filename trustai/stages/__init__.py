"""All that a method's author must learn: Method, Stage, and the Context that a stage runs in."""

from trustai.stages.load_images import LoadImages
from trustai.stages.load_table import Load, LoadTable
from trustai.stages.method import Method
from trustai.stages.stage import Stage
from trustai.stages.tuned import Tuned
from trustai.stages.view import Chart, Examples, Gallery, Listing, Plot, View

__all__ = [
    "Chart",
    "Examples",
    "Gallery",
    "Listing",
    "Load",
    "LoadImages",
    "LoadTable",
    "Method",
    "Plot",
    "Stage",
    "Tuned",
    "View",
]
