import pytest

import trustai


@pytest.fixture
def audit(tmp_path, script):
    """Launches a recipe whose models, ./model and ./other, are scripted."""
    for name in ("model", "other"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").write_text(f'{{"name": "{name}"}}')
    (tmp_path / "base.yaml").write_text("model: {name: ./model}\ntracking: {wandb: {mode: disabled}}\n")

    def run(*lines, action=trustai.launch):
        (tmp_path / "audit.yaml").write_text("\n".join(["extends: base.yaml", *lines]))
        return action("audit.yaml")

    return run
