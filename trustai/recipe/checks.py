"""What a schema cannot tell: whether the tables, files and models that a recipe names are there."""

import logging

from trustai.data.tables import Source, read_table
from trustai.errors import InputError
from trustai.models.checkpoints import HubUnreachableError, pin
from trustai.recipe.points import Recipe
from trustai.spec import Data, Model
from trustai.stages import LoadTable

log = logging.getLogger(__name__)


def check_inputs(recipe: Recipe) -> None:
    """Raise InputError for the first that is missing or unfit."""
    seen: set[str] = set()
    for point in recipe.points:
        for key, block in point.method.requirements():
            if (text := repr(block)) in seen:
                continue
            seen.add(text)
            try:
                if isinstance(block, Model):
                    pin(block)
                elif isinstance(block, Data):
                    LoadTable.of(block).pinned() if block.sha256 else read_table(Source.of(block))
            except HubUnreachableError as error:
                log.warning("Not checked: %s", error)
            except InputError as error:
                raise recipe.error(key, str(error), point.changes) from None
