"""What a plan needs of its surroundings. It should not come to light only after hours in a queue, or of generation."""

import os
import re
from importlib.util import find_spec

from trustai.errors import InputError
from trustai.models.checkpoints import UNKNOWN, has_weights, require
from trustai.planning.planner import Plan
from trustai.recipe.checks import how_to_install
from trustai.spec import Model
from trustai.spec.model import is_folder


def check_surroundings(plan: Plan) -> None:
    manifest, profile = plan.manifest, plan.profile
    models = {key: Model.model_validate(manifest.block(block)) for key, block in manifest.models.items()}
    for model in models.values():
        if model.revision == UNKNOWN:
            require(model)
            raise InputError(f"The hub did not answer for {model.name} at first. Launch the recipe again.")
    for pin in manifest.pins if plan.jobs else ():
        if (variable := pin.get("key_variable")) and not re.fullmatch(r"\s*[!-~]+\s*", os.environ.get(variable, "")):
            raise InputError(f"Set {variable} to the key for {pin['server']}, with no spaces or hidden characters.")
    sharded = next((job for job in plan.jobs if job.fit.sharding), None)
    if sharded and not (profile and profile.python) and not find_spec("deepspeed"):
        raise InputError(
            f"{sharded.models[0]} runs on {sharded.fit}, which needs DeepSpeed. {how_to_install('deepspeed')}\n"
            "Or set model.backend=transformers, which spreads the layers over one node's GPUs, and is slower."
        )
    if profile:
        for key in {key for job in plan.jobs for stage in job.stages for key in manifest.stages[stage].models}:
            model = models[key]
            if (profile.offline or is_folder(model.name)) and not has_weights(model):
                advice = "" if is_folder(model.name) else ", and the nodes are offline. Run: launch/prefetch RECIPE"
                raise InputError(f"The weights of {model.name} are not here{advice or '.'}")
