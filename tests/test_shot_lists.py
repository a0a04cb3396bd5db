"""`shots` as a file that lists the images."""

from pathlib import Path

import pytest

import c2a
from c2a.data.shot_lists import read_shot_list
from c2a.hashing import file_digest

NAMES = ["bonn/1.png", "ulm/1.png", "ulm/a b.png", "ulm/2.5.png"]


def test_lines_are_matched_however_their_folders_and_extensions_are_written(here):
    lines = ["# few", "images\\train\\bonn\\1.jpg masks/train/bonn/1.png", "", " a b ", "2.5"]
    Path("few.txt").write_text("\r\n".join(lines), "utf-8-sig")
    assert read_shot_list("few.txt", NAMES, "d") == {"bonn/1.png", "ulm/a b.png", "ulm/2.5.png"}


@pytest.mark.parametrize(
    ("text", "message"), [("1.png", "line 1.*fits 2"), ("\n9", "line 2.*fits 0"), ("", "no image")]
)
def test_a_line_that_is_not_one_image_is_named(here, text, message):
    Path("few.txt").write_text(text)
    with pytest.raises(c2a.UserError, match=message):
        read_shot_list("few.txt", NAMES, "d")


def test_the_listed_images_are_the_shots_and_an_edited_list_retrains(project):
    images = sorted(Path("data/rooms/images/train").iterdir())
    project.set(grid={"method": "target_only", "shots": "few.txt"})
    for chosen in (images[:2], images[3:5]):
        Path("few.txt").write_text("\n".join(map(str, chosen)))
        assert project.run()["train"] == 1
        assert c2a.load(project.model).description.labelled == sorted(map(file_digest, chosen))
    assert list(project.runs) == ["target_only-shots2-seed0-list_few"]
