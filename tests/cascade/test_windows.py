import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from manyhead.cascade.windows import Windows
from tests.embeddings.made_up import tokenizer_of

NUMBERS = 200


def numbered():
    """A tokenizer whose words are their own ids."""
    names = [*map(str, range(NUMBERS)), "a", "[CLS]", "[SEP]"]
    tokenizer = Tokenizer(models.WordLevel({name: n for n, name in enumerate(names)}, "a"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = processors.BertProcessing(
        ("[SEP]", NUMBERS + 2), ("[CLS]", NUMBERS + 1)
    )
    return tokenizer.to_str()


NUMBERED = numbered()


@given(
    st.lists(st.integers(0, 99), min_size=1, max_size=2),
    st.integers(16, 90),
    st.integers(16, 40),
    st.sampled_from(["", "a a "]),
    st.sampled_from([" ", " " * 50]),
)
def test_exactly_max_tokens_of_each_text_are_read(lengths, max_tokens, window, prompt, space):
    sides = [range(100 * side, 100 * side + length) for side, length in enumerate(lengths)]
    texts = tuple(space.join(map(str, side)) for side in sides)
    inputs = [texts if texts[1:] else texts[0]]
    windows = Windows(NUMBERED, window, max_tokens, prompt, rounds_down=False)
    tokens = windows.read(inputs).values >> 1
    assert {*tokens[tokens < NUMBERS]} == {n for side in sides for n in side[:max_tokens]}
    assert windows.truncated(inputs).tolist() == [max(lengths) > max_tokens]
    parts = [part >> 1 for part in windows.of(texts)]
    assert [token for part in parts for token in part] == tokens.tolist()
    for part in parts:
        start = [NUMBERS + 1, *[NUMBERS] * len(prompt.split())]
        assert (part[: len(start)].tolist(), part[-1]) == (start, NUMBERS + 2)


def test_a_model_of_format_2_reads_whole_windows_and_half_a_window_of_a_shorter_side():
    windows = Windows(NUMBERED, 16, 40, "", rounds_down=True)
    long, short = (" ".join(map(str, range(n, n + m))) for n, m in ((0, 30), (100, 9)))
    for item, wanted in (long, [*range(28)]), ((long, short), [*range(14), *range(100, 106)]):
        tokens = windows.read([item]).values >> 1
        assert np.unique(tokens[tokens < NUMBERS]).tolist() == wanted
        assert windows.truncated([item]).all()


@pytest.mark.parametrize("kind", ["wordpiece", "unigram", "plain", "bytes"])
def test_a_text_of_mostly_unknown_characters_is_unreadable(kind):
    windows = Windows(tokenizer_of(kind).to_str(), 16, 64, "", rounds_down=False)
    marks = windows.unreadable(["ขอบคุณมากครับ a b c", "😀😀", "the dog 😀", "жук", ""])
    assert marks.tolist() == [kind != "bytes"] * 2 + [False] * 3
