"""What a schema cannot tell: whether the tables, files and models that a recipe names are there."""

import logging

from trustai.data.tables import Source, read_table
from trustai.errors import InputError
from trustai.models.checkpoints import HubUnreachableError, pin
from trustai.recipe.points import Recipe
from trustai.spec import Data, Model

log = logging.getLogger(__name__)


def check_inputs(recipe: Recipe) -> None:
    """Raise InputError for the first that is missing or unfit."""
    seen: set[str] = set()
    for point in recipe.points:
        for key, block in [*point.method.find(Data), *point.method.find(Model)]:
            if (text := repr(block)) in seen:
                continue
            seen.add(text)
            try:
                if isinstance(block, Model):
                    pin(block)
                elif isinstance(block, Data):
                    read_table(Source.of(block))
            except HubUnreachableError as error:
                log.warning("Not checked: %s", error)
            except InputError as error:
                where = (*key, "name") if isinstance(block, Model) else key
                raise recipe.error(where, str(error), point.changes) from None
