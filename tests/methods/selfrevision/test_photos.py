import shutil
from pathlib import Path

import pytest

import trustai
from tests.support import scripted
from trustai.data.tables import file_digest

PHOTOS = "data: {kind: images, path: photos}\nsolver: {kind: baseline}\n"


@pytest.fixture
def photos(scenes, script, tmp_path):
    (folder := tmp_path / "photos").joinpath("day two/.thumbnails").mkdir(parents=True)
    for name, source in {"a.PNG": "fruit", "day two/b.png": "toys", "dim.png": "books", "z.png": "fruit"}.items():
        shutil.copy(scenes / f"{source}.png", folder / name)
    for name in ("._a.PNG", "notes.txt", "day two/.thumbnails/b.png", "phone.HEIC"):
        (folder / name).write_text(name)
    (folder / "cut.png").write_bytes((scenes / "drink.png").read_bytes()[:300])
    (folder / "gone.jpg").symlink_to("nowhere")
    dim = file_digest(folder / "dim.png")
    script.choose = lambda asked: (
        " Yes" if "dark" in asked.prompt.text and asked.prompt.images[0].name == dim else " No"
    )
    requests = '1. "Tidy up."\n2. tidy up\n3. Fetch {}.'
    script.write = lambda own: requests.format(own.seed) if "Requests" in own.prompt.start else scripted.write(own)
    return folder


def test_a_folder_becomes_tasks_and_what_is_left_out_is_listed(recipe, photos):
    run = trustai.launch(recipe(PHOTOS))
    assert run.table("plans")["image_name"].to_list() == ["a.PNG"] * 2 + ["day two/b.png"] * 2
    assert [request[:5] for request in run.table("plans")["request"]] == ["Tidy ", "Fetch"] * 2
    skipped = dict(run.table("skipped").rows())
    assert [*skipped] == ["cut.png", "dim.png", "gone.jpg", "phone.HEIC", "z.png"]
    assert (skipped["dim.png"], skipped["z.png"]) == ("too dark", "it is a copy of a.PNG")
    assert "cannot be read" in skipped["cut.png"]
    assert "phone.HEIC" in run.folder.report.read_text()
    assert len(trustai.launch(recipe(PHOTOS), ["data.filter=[blurry]"]).table("plans")) == 6


def test_points_share_their_tasks_and_other_requests_have_other_ids(recipe, photos):
    seeds = trustai.launch(recipe(PHOTOS + "sweep: {grid: {seed: [0, 1], decoding.temperature: [0.1, 1]}}"))
    assert seeds.table("inputs")["id"].n_unique() == 4
    assert trustai.launch(recipe(PHOTOS + "sweep: {grid: {data.seed: [0, 1]}}")).table("inputs")["id"].n_unique() == 6


def test_an_unreadable_answer_keeps_no_image_and_a_folder_with_none_left_fails(recipe, photos, script):
    script.choose = lambda _: " Perhaps"
    with pytest.raises(trustai.InputError, match=r"None of the 7 images is left\. a\.PNG: blurry is unreadable"):
        trustai.launch(recipe(PHOTOS))


def test_wrong_folders_are_refused_before_any_work(recipe, photos):
    Path("empty").mkdir()
    mistakes = {"data.path=empty": "has no images", "data.path=none": "no folder", "data.kind=table": "kind to images"}
    for override, message in mistakes.items():
        with pytest.raises(trustai.InputError, match=message):
            trustai.validate(recipe(PHOTOS), [override])
