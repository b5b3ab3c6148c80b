import json
from pathlib import Path

import pytest

import trustai


@pytest.fixture
def influence(monkeypatch):
    """Launches a recipe of these blocks. Drawing its report is left out, since that takes longer than the rest."""
    monkeypatch.setattr("trustai.api.publish", lambda *_: None)

    def launch(root=None, **blocks):
        recipe = {"method": "influence", "tracking": {"wandb": {"mode": "disabled"}}} | blocks
        Path("influence.yaml").write_text(json.dumps(recipe, default=str))
        return trustai.launch("influence.yaml", root=root, progress=False)

    return launch
