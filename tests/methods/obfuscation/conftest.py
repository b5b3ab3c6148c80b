import pytest

import trustai
from trustai.methods.obfuscation.spec import Obfuscation


@pytest.fixture(scope="session")
def starter(tmp_path_factory):
    Obfuscation.write_starter(folder := tmp_path_factory.mktemp("starter"))
    return folder / "obfuscation"


@pytest.fixture
def launch(tmp_path, tiny, starter, monkeypatch):
    """Launches a recipe on the starter's texts, in which every model is tiny and random."""
    monkeypatch.setattr("trustai.methods.obfuscation.thesaurus.DICTIONARY", 1500)
    (tmp_path / "base.yaml").write_text(f"""
        method: obfuscation
        data: {{path: {starter}/texts.csv}}
        model: {{name: {tiny("gpt2")}, dtype: float32}}
        solver: {{kind: unchanged}}
        tracking: {{wandb: {{mode: disabled}}}}
        judge:
          entailment: {{model: {{name: {tiny("classifier")}}}}}
          similarity: {{model: {{name: {tiny("bert")}}}}}
          grammar: {{kind: classifier, model: {{name: {tiny("classifier")}}}}}
    """)

    def run(*lines):
        (path := tmp_path / "recipe.yaml").write_text("\n".join(["extends: base.yaml", *lines]))
        return trustai.launch(path, progress=False)

    return run
