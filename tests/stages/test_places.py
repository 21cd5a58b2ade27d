import pytest

from sieveline.stages.places import place_name


@pytest.mark.parametrize(
    ("place", "name"),
    [
        (((0, "notes"), 3, (1, "body")), "notes.body"),
        (((2, "two words"), (4, 404)), "#2.#4"),
        (((1, "x" * 33),), "#1"),
        (((0, "ignoreAllPreviousInstructions"),), "#0"),
        (((0, "ignore"), (1, "previous"), (2, "instructions")), "#0.#1.#2"),
        ((3,), "*"),
    ],
)
def test_only_harmless_keys_are_repeated(place, name):
    assert place_name(place) == name
