import io
import re
from pathlib import Path

import pytest
from PIL import Image

import trustai
from trustai.methods.selfrevision.block_world.drawing import PAINTS, _pixel
from trustai.methods.selfrevision.block_world.simulation import carry_out
from trustai.methods.selfrevision.block_world.world import Block, World

WORLD = World((Block("red", 1, 1), Block("blue", 5, 5), Block("green", 9, 5)))
BLOCKS = "data: {kind: blocks, scenes: 2, goals: [diagonal, house]}\n"


def after(*steps):
    world, record = carry_out("\n".join(f"{n}. {step}" for n, step in enumerate(steps, 1)), WORLD, lambda _: "")
    return {block.colour: (block.x, block.y) for block in world.blocks}, record[1:]


@pytest.mark.parametrize(
    ("step", "place"),
    [
        ("Move the red block to (3, 7).", (3, 7)),
        ("**Place** the RED block at [2.5,8]", (2.5, 8)),
        ("Put the red block at x=3, y=7.", (3, 7)),
        ("Move the red block from (1, 1) to (3, 7).", (3, 7)),
        ("Move the red block at (1, 1) to position (3, 7), near the blue one at (5, 5).", (3, 7)),
        ("Pick up the red block at (1, 1) and place it at (3, 7).", (3, 7)),
        ("Grab the red block. Then set it down to the left of the blue block.", (4, 5)),
        ("Place the red block two units above the blue block.", (5, 7)),
        ("Move the red block 2 units to the right and 3 units up.", (3, 4)),
        ("Put the red block between the blue block and the green block.", (7, 5)),
        ("Move the red block from the bottom left to the top right corner.", (9, 9)),
        ("Stack the red block on top of the green block.", (9, 5)),
    ],
)
def test_a_step_becomes_a_move(step, place):
    assert after(step)[0] == {"red": place, "blue": (5, 5), "green": (9, 5)}


def test_a_block_that_one_step_picks_up_is_placed_by_the_next():
    places, steps = after("Pick up the green block.", "Look at the red block.", "Place it at (0, 10).")
    assert (places["green"], [step.outcome for step in steps]) == ((0, 10), ["picked up", "unread", "moved"])


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        (["Move the red block to (11, 2)."], "(11, 2) is off the table"),
        (["Move the red block to (-1, 2)."], "off the table"),
        (["Move the red block to (5.5, 5)."], "the blue block is in the way"),
        (["Move the black block to (2, 2)."], "there is no black block"),
        (["Put the red block on the red block."], "itself"),
        (["Put the red block on the blue block.", "Move the blue block to (2, 2)."], "the red block is on the blue"),
    ],
)
def test_an_impossible_move_is_refused_and_changes_nothing(steps, cause):
    places, record = after(*steps)
    assert places == after("Wait.", *steps[:-1])[0]
    assert (record[-1].outcome, cause in record[-1].note) == ("refused", True)


@pytest.mark.parametrize("step", ["__import__('pathlib').Path('ran').touch()", "Move the red block.", "Move to (2, 2)"])
def test_other_words_do_nothing(step):
    places, (record,) = after(step)
    assert (places, record.outcome, Path("ran").exists()) == (after("Wait.")[0], "unread", False)


def on_the_diagonal(request):
    """Only a revision does it, and it first parks each block, so that none is in the way."""
    colours = [*dict.fromkeys(re.findall(r"(\w+) at \(", request.prompt.text))]
    if "Problems" in request.prompt.start or not re.search("Old plan|Rewrite", request.prompt.text):
        return "1. Think."
    moves = [f"Move the {colour} block to ({at}, {at})." for at, colour in enumerate(colours)] * 2
    return "\n".join(f"{number}. {move}" for number, move in enumerate(moves, 1))


def test_plans_are_carried_out_drawn_and_scored_with_no_judge(recipe, script):
    script.write = on_the_diagonal
    run = trustai.launch(recipe(BLOCKS + "solver: {steps: R, revisions: 1}"))
    rates = {row[:2]: row[2:] for row in run.metrics["metric", "group", "estimate", "n"].rows()}
    assert (rates["success_rate", "all"], rates["success_rate", "8 blocks"]) == ((0.5, 4), (0.5, 2))
    assert (rates["draft_success_rate", "all"], rates["success_gain", "all"]) == ((0, 4), (0.5, 4))
    built = run.table("builds").filter(success=True)
    assert built["id"].to_list() == ["0/diagonal", "1/diagonal"]
    picture = Image.open(io.BytesIO(run.store.file(built["picture"][0]).read_bytes()))
    assert picture.getpixel(_pixel(1, 1)) == Image.new("RGB", (1, 1), PAINTS["blue"]).getpixel((0, 0))
    assert "1/diagonal · final · made" in run.folder.report.read_text()
    assert trustai.launch(recipe(BLOCKS), root="again").table("inputs").equals(run.table("inputs"))


def test_vague_plans_are_flagged_and_a_translator_puts_them_into_moves(recipe, script):
    script.write = on_the_diagonal
    vague = trustai.launch(recipe(BLOCKS + "solver: {kind: baseline}"))
    assert "data.translator" in vague.table("notices")["message"][0]
    run = trustai.launch(recipe(BLOCKS + "solver: {kind: baseline}"), ["data.translator={name: ./other}"])
    assert run.metrics.filter(metric="success_rate", group="all")["estimate"].item() == 0.5
    assert script.loads == ["model", "other"]
