import re
import shlex
from pathlib import Path

import jsonschema
import pytest
import typer

import trustai
from trustai.cli.commands import app
from trustai.recipe.reference import reference
from trustai.recipe.registry import method_names
from trustai.recipe.yaml_text import parse

PROJECT = Path(__file__).parents[2]
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]


def blocks(language):
    return [block for page in PAGES for block in re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())]


COMMANDS = sorted(
    {
        " ".join(own.split())
        for block in blocks("sh")
        for own in re.findall(r"(?m)^(?:launch/run )?trustai (.*?)(?: +#.*)?$", block.replace("\\\n", ""))
    }
)


@pytest.mark.parametrize("line", COMMANDS)
def test_a_documented_command_parses_and_its_shipped_recipe_plans(line, scenes, tmp_path):
    command, words = typer.main.get_command(app), shlex.split(line)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    given = command.make_context("trustai", words).params
    if str(given.get("recipe")).startswith("recipes/"):
        (tmp_path / "photos").symlink_to(scenes)
        (tmp_path / "letter.md").write_text("A letter.")
        cluster = given.get("cluster") and PROJECT / given["cluster"]
        assert trustai.plan(PROJECT / given["recipe"], given["overrides"] or (), cluster=cluster).jobs


def test_documented_recipes_fit_their_schemas():
    recipes = [parse(block, "")[0] for block in blocks("yaml") if re.search("(?m)^method:", block)]
    for recipe in recipes:
        jsonschema.validate(recipe, trustai.schema(recipe["method"]))
    assert len(recipes) >= 9


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)(?:#([^)]+))?\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor else []
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings
            ], (page.name, anchor)


def test_the_reference_is_up_to_date():
    """`trustai schema -o schemas --reference docs/reference.md` writes it."""
    assert (PROJECT / "docs/reference.md").read_text() == reference([name for name in method_names() if name != "toy"])
