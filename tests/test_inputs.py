import numpy as np
import pytest

from manyhead.errors import DataError
from manyhead.inputs import ArrayTexts, Inputs, Pairs, Texts, checked

PAIRS = [("a", "bb"), ("", "ccc"), ("dddd", "e")]


@pytest.mark.parametrize("items", [PAIRS, ["a", "bb", ""]])
def test_parts_keep_their_kind_even_when_empty(items):
    inputs = Inputs.of(items)
    assert inputs.items is items
    parts = inputs[:0], inputs.take([]), inputs.take(np.array([2, 0])), inputs[1:] + items[:1]
    assert {type(part) for part in parts} == {type(inputs)}
    assert [*parts] == [[], [], [items[2], items[0]], [*items[1:], items[0]]]
    assert inputs[:0].sizes().shape == (0,)


def test_pairs_give_their_texts_sides_and_sizes():
    pairs = Pairs(PAIRS)
    assert pairs.texts == ["a", "bb", "", "ccc", "dddd", "e"]
    assert pairs.side(1) == ["bb", "ccc", "e"]
    assert pairs.sizes().tolist() == [3, 3, 5]
    long = pairs.any_text(lambda texts: np.array([len(text) > 2 for text in texts]))
    assert long.tolist() == [False, True, True]


def test_batches_are_bounded_by_rows_labels_and_characters():
    assert [*Texts([]).map_batches(len)] == [0]
    assert [*Texts(["a"] * 9000).map_batches(len)] == [8192, 808]
    assert [*Texts(["a"] * 5).map_batches(len, width=1 << 19)] == [2, 2, 1]
    assert [*Pairs([("a" * 200_000, "b")] * 4).map_batches(len)] == [2, 2]


def test_a_fault_in_a_late_batch_is_named_by_its_position():
    with pytest.raises(DataError, match="position 9000 holds nan"):
        [*Texts([*"a" * 9000, float("nan")]).map_batches(len)]


def test_any_form_of_a_pair_becomes_a_tuple_and_none_mixes_with_texts():
    pairs = checked([["a", "b"], {"text_a": "c", "text_b": "d"}])
    assert (pairs.pair, pairs.items) == (True, [("a", "b"), ("c", "d")])
    with pytest.raises(DataError, match="positions 0 and 1 mix"):
        checked(["a", ("b", "c")])


def test_texts_in_an_array_behave_as_those_in_a_list():
    items = ["a", "", "é\0b", "日本" * 150_000, "c"]
    texts = ArrayTexts(items)
    assert [*texts.map_batches(len)] == [2, 1, 1, 1]
    assert (texts.blanks(), texts[2], texts[1::2], texts.take([4, 0])) == (
        1,
        items[2],
        items[1::2],
        ["c", "a"],
    )
    assert texts + ["d"] == [*items, "d"]  # noqa: RUF005
