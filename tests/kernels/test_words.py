import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from manyhead.arrays import StringArray
from manyhead.kernels.words import LETTER, MARK, SPACE, WORD_BYTES
from manyhead.text.characters import TOKENIZERS, normalise
from manyhead.text.words import Lexicon


def compiled(texts, tokenizer="unicode"):
    ids, words = Lexicon(tokenizer).split(texts)
    strings = words.strings()
    return [
        [strings[i] for i in ids.values[a:b]]
        for a, b in zip(ids.starts, ids.starts[1:], strict=False)
    ]


def plain(text, tokenizer="unicode"):
    words, joins = [], ()
    for character in normalise(text).encode("utf-8", "replace").decode():
        kind = TOKENIZERS[tokenizer]()[ord(character)]
        if kind == SPACE:
            joins = ()
        elif kind in joins and len(words[-1].encode()) < WORD_BYTES:
            words[-1] += character
        else:
            words.append(character)
            joins = (LETTER, MARK) if kind in (LETTER, MARK) else (MARK,)
    return words


pieces = st.one_of(
    st.text(st.characters(exclude_categories=())),
    st.text("abZ09 .\0é\u0301中ß", max_size=40),
    st.builds(str.__mul__, st.sampled_from("aéक𝔸"), st.integers(0, 150)),
)


@given(st.lists(st.lists(pieces, max_size=4).map("".join), max_size=5))
def test_the_kernel_splits_any_unicode_as_plain_python_does(texts):
    assert compiled(texts) == [plain(text) for text in texts]


@given(
    st.lists(st.text("aZ0  #-\t\0é\u0301中’", max_size=150), max_size=5),
    st.sampled_from(list(TOKENIZERS)),
)
def test_every_tokenizer_splits_lists_and_arrays_alike_across_blocks(texts, tokenizer):
    expected = [plain(text, tokenizer) for text in texts]
    assert compiled(texts, tokenizer) == compiled(StringArray.of(texts), tokenizer) == expected


@given(
    st.lists(
        st.text(max_size=3) | st.text("AΣ= '\u0338\u00a8\u00ad\ud800’", max_size=5),
        min_size=2,
        max_size=4,
    )
)
def test_a_long_text_is_normalised_in_parts_as_it_would_be_whole(parts):
    text = ("Plain WORDS, " * 70 + "x").join(parts)
    assert compiled([text]) == [plain(text)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don’t PANIC, it's 4.5%!", "don ' t panic , it ' s 4 . 5 % !"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("我的卡ok", "我 的 卡 ok"),
        ("น้ำ", "น้ํ า"),
        ("ｆｕｌｌ ﬁne", "full fine"),
        ("soft\u00adhyphen a\u200bb", "softhyphen a b"),
        ("❤️😀", "❤ 😀"),
        (unicodedata.normalize("NFD", "Élève"), "élève"),
    ],
)
def test_known_splits(text, words):
    assert compiled([text]) == [words.split()]


def test_words_that_differ_anywhere_get_different_keys():
    words = ["a" * n + c + "a" * m for n in range(30) for m in range(30) for c in "bc"]
    assert len(Lexicon().split(words)[1].keys) == len(words)


def test_features_are_the_word_and_its_padded_grams():
    strings = ["a", "card", "cards", "éé"]
    features = Lexicon().split(strings)[1].features()
    names = [
        name
        for word in strings
        for name in [(word,)]
        + [
            f" {word} "[i : i + n]
            for i in range(len(word) + 1)
            for n in (2, 3, 4, 5)
            if i + n <= len(word) + 2
        ]
    ]
    pairs = set(zip(names, features.values.tolist(), strict=True))
    assert len(pairs) == len(set(names)) == len(np.unique(features.values))


def test_a_lexicon_keeps_its_numbers_as_it_grows():
    lexicon = Lexicon()
    texts = [f"w{i} w{i // 2}" for i in range(3000)]
    first, words = lexicon.split(texts)
    again, new = lexicon.split(texts)
    assert words.strings() == [f"w{i}" for i in range(3000)]
    assert np.array_equal(first.values, again.values)
    assert not len(new.keys)


def test_splitting_in_blocks_changes_nothing():
    texts = [f"w{i % 977} " * 40 for i in range(12_000)]
    (ids, words), (whole_ids, whole_words) = Lexicon().split_all(texts), Lexicon().split(texts)
    assert all(map(np.array_equal, ids, whole_ids))
    assert words.strings() == whole_words.strings()


def test_the_tokenizer_of_ebner_splits_only_at_spaces_and_five_marks():
    ids, words = Lexicon("ebner").split_all(["Don't RE-read #it?! @you:(a),b.c"])
    found = [words.strings()[word] for word in ids.values]
    assert " ".join(found) == "don ' t re - read #it? ! @you:(a) , b . c"
