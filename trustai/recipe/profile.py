"""A cluster's profile, which is written like a recipe."""

from pathlib import Path

from pydantic import ValidationError

from trustai.errors import InputError
from trustai.recipe.document import compose
from trustai.recipe.messages import explain
from trustai.spec.profile import Profile


def read_profile(path: str | Path) -> Profile:
    """It may have `extends`. `${...}` is left for the shell."""
    document = compose(Path(path), "profile")
    try:
        return Profile.model_validate(document.settings)
    except ValidationError as error:
        key, problem = explain(error, document.settings)
        raise InputError(f"{document.place(key)}: {'.'.join(map(str, key)) or 'profile'}: {problem}") from None
