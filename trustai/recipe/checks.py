"""What a schema cannot tell: whether the tables, files and models that a recipe names are there."""

import logging
import shlex
from importlib.metadata import requires
from importlib.util import find_spec
from typing import Any

from trustai.errors import InputError
from trustai.models.checkpoints import UNKNOWN, HubUnreachableError, pin
from trustai.recipe.points import Recipe
from trustai.spec import Data, Model, Spec
from trustai.spec.texts import Texts
from trustai.stages import LoadTable, LoadTexts
from trustai.stages.stage import Requirement

log = logging.getLogger(__name__)


def check_inputs(recipe: Recipe) -> None:
    """Raise InputError for the first that is missing or unfit."""
    require_extra(f"The method {recipe.method_name}", *recipe.method.extra)
    accounts: dict[tuple[str, str], dict[str, Any]] = {}
    shared: dict[int, Spec] = {}
    seen: set[str] = set()
    unchecked: dict[str, None] = {}
    for point in recipe.points:
        for key, block in point.method.requirements():
            if id(block) in shared:
                continue
            shared[id(block)] = block
            if (text := repr(block)) in seen:
                continue
            seen.add(text)
            try:
                if isinstance(block, Model):
                    _check_one_account(block, accounts)
                    if pin(block).revision == UNKNOWN:
                        unchecked[block.name] = None
                elif isinstance(block, Data):
                    (LoadTexts if isinstance(block, Texts) else LoadTable).of(block).check()
                elif isinstance(block, Requirement):
                    block.check()
            except HubUnreachableError as error:
                log.warning("Not checked: %s", error)
            except InputError as error:
                raise recipe.error(key, str(error), point.changes) from None
    if unchecked:
        log.warning("Not checked, since the hub does not give them: %s. Their shapes stand in.", ", ".join(unchecked))


def require_extra(what: str, extra: str, modules: tuple[str, ...]) -> None:
    if missing := [module for module in modules if not find_spec(module)]:
        raise InputError(f"{what} needs {', '.join(missing)}. {how_to_install(extra)}")


def how_to_install(extra: str) -> str:
    """It names the extra's libraries, so it works wherever trustai came from, and never fetches a namesake."""
    marked = (own.partition("; extra == ") for own in requires("trustai") or ())
    libraries = [library for library, _, name in marked if name.strip("'\"") == extra]
    return f"Install the extra `{extra}` with: pip install {shlex.join(libraries)}"


def _check_one_account(model: Model, accounts: dict[tuple[str, str], dict[str, Any]]) -> None:
    """A name at an address has one key and one set of limits, so no block's cap can be silently outvoted."""
    if model.is_remote:
        own = model.api.model_dump(exclude={"choice_tokens"})
        for key, value in accounts.setdefault((model.api.url, model.name), own).items():
            if own[key] != value:
                raise InputError(
                    f"{model.name} is also used with api.{key}={value}. Its uses share one key and one set of limits."
                )
