"""What a plan needs of its surroundings. It should not come to light only after hours in a queue, or of generation."""

import os
import re
from importlib.util import find_spec

from trustai.errors import InputError
from trustai.models.checkpoints import has_weights
from trustai.planning.planner import Plan
from trustai.spec import Model
from trustai.spec.model import is_folder

INSTALL_DEEPSPEED = "In trustai's folder, run: pip install '.[deepspeed]'"


def check_surroundings(plan: Plan) -> None:
    manifest, profile = plan.manifest, plan.profile
    for pin in manifest.pins if plan.jobs else ():
        if (variable := pin.get("key_variable")) and not re.fullmatch(r"\s*[!-~]+\s*", os.environ.get(variable, "")):
            raise InputError(f"Set {variable} to the key for {pin['server']}, with no spaces or hidden characters.")
    sharded = next((job for job in plan.jobs if job.fit.sharding), None)
    if sharded and not (profile and profile.python) and not find_spec("deepspeed"):
        raise InputError(f"{sharded.models[0]} runs on {sharded.fit}, which needs DeepSpeed. {INSTALL_DEEPSPEED}")
    if profile:
        for key in {key for job in plan.jobs for stage in job.stages for key in manifest.stages[stage].models}:
            model = Model.model_validate(manifest.block(manifest.models[key]))
            if (profile.offline or is_folder(model.name)) and not has_weights(model):
                advice = "" if is_folder(model.name) else ", and the nodes are offline. Run: launch/prefetch RECIPE"
                raise InputError(f"The weights of {model.name} are not here{advice or '.'}")
