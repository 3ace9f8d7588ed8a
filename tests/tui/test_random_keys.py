"""Tests that random key sequences raise no exception and that every line fills the screen width."""

import random

import pytest
from rich.cells import cell_len

from tests.driver import write_file
from tracker.session.encounter_files import list_example_files

KEY_SEQUENCE_COUNT = 35
# Excludes q (quits), W (starts a server) and P (takes a second). "/" follows Escape, so it never enters a file name.
KEY_SEQUENCES = [
    *'nnnrm.sybbvdhcCpfiaAtexXjk+-!uU:lLgzwBKMTDFo?5 ,="@侍[{',
    *["<enter>", "<escape>"] * 6,
    *["<tab>", "<tab><enter>", "b<enter>", "b<tab><enter>"] * 2,
    *["<delete>", "<ctrl+p>", "<up>", "<down>", "<left>", "<right>", "<end>", "<pageup>", "<backspace>"],
    *["d9<enter>", "d99<enter>", "aRat x4<enter>", "<escape><escape><escape>/"],
]


def press_random_keys(screen, seed):
    """Press `KEY_SEQUENCE_COUNT` random key sequences, and yield the lines of `screen` after each."""
    rng = random.Random(seed)
    for _ in range(KEY_SEQUENCE_COUNT):
        keys = rng.choice(KEY_SEQUENCES)
        print(ascii(keys)[1:-1], end="")  # pytest reports the captured keys on failure
        screen.press_keys(keys)
        yield screen.lines


@pytest.mark.parametrize("path", [*list_example_files("en"), *list_example_files("fr")], ids=lambda path: path.stem)
def test_random_keys_in_example_keep_line_width(open_screen, path):
    screen = open_screen(file=path, size=(80, 24), language="fr" if path.parent.name == "fr" else "en")
    for lines in press_random_keys(screen, seed=path.stem):
        assert {cell_len(line) for line in lines} == {80}


@pytest.mark.parametrize("size", [(161, 48), (31, 9), (3, 2)], ids=str)
def test_random_keys_from_start_screen_fill_width_at_any_size(open_screen, directories, size):
    write_file(directories.saves_directory / "torn.toml", "format = 1\nnext_id = ")
    for lines in press_random_keys(open_screen(size=size), seed=str(size)):
        assert min(map(cell_len, lines)) >= size[0]
