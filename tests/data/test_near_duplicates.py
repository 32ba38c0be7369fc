"""The one test of near-duplicates, and the scores that rest on it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import manyhead
from manyhead import Task
from manyhead.data import clusters as clustering
from manyhead.data.dataset import Examples
from manyhead.data.near_duplicates import matches
from manyhead.text import canonical, minhash
from tests.samples import THEMES, copied, nonsense

TAIL = ", and I would be glad to hear from you about it before the end of this week" * 3
FORM = " ".join(nonsense(np.random.default_rng(0), 150))
ALPHABETS = {
    "Latin": "abcdefghiklmnoprstuv",
    "Arabic": "بتثجحخدذرزسشصضطظعغفق",
    "Bengali": ["কা", "খি", "গু", "ঘে", "চো", "ছ", "জ্", "ঝা", "টি", "ঠু", "ডে", "ঢো"],
    "Cyrillic": "бвгджзклмпрстфхцчшщя",
    "Japanese": "あかさたはやらわ山川田村雨雪猫犬本車駅",
    "Thai": "กขคงจฉชซญดตถทธนบปผพฟ",
}


def alike(first, second):
    return bool(matches([first, second]))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Help", "help!"),
        ("Where is my parcel?", "Re: FWD: where is my parcel"),
        ("the match starts soon", "RT @club: The match starts soon"),
        ("I don't like the new log-in page", "i dont like the new login page"),
        ("ılık su içtik", "ILIK SU İÇTİK"),
        ("die große Straße", "DIE GROSSE STRASSE"),
        ("λάθος", "ΛΆΘΟΣ"),
        ("ｏｒｄｅｒ １２ is late", "order 12 is late"),
        ("الطلب ١٢ متأخر", "الطلب 12 متأخر"),
        ("What are cool Python tricks?", "What are some cool Python tricks?"),
        ("My card has still not arrived", "My card has stlil not arrived"),
        ("Please send the invoice to my new address", "Please send the invoice to my address"),
        ("注文した商品が届きません。", "注文した商品が届きません！"),
        (f"{FORM} on Monday {FORM}", f"{FORM} on Friday {FORM}"),
    ],
)
def test_these_are_copies(first, second):
    assert alike(first, second)
    assert alike(second, first)


@pytest.mark.parametrize("tail", ["", TAIL])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Move it from savings to checking", "Move it from checking to savings"),
        ("Where is my order 1234", "Where is my order 4321"),
        ("The fee on my statement was 1.5", "The fee on my statement was 15"),
        ("My balance this morning is 20", "My balance this morning is -20"),
        ("I ordered twenty of the blue chairs", "I ordered twenty five of the blue chairs"),
        ("The new printer is working", "The new printer is not working"),
        ("I can sign in to my account", "I can't sign in to my account"),
        ("La impresora nueva funciona bien", "La impresora nueva no funciona bien"),
        ("Новый принтер в офисе работает", "Новый принтер в офисе не работает"),
        ("Yeni yazıcı ofiste çalışıyor", "Yeni yazıcı ofiste çalışmıyor"),
        ("我们办公室的新打印机今天能用", "我们办公室的新打印机今天不能用"),
        (
            "来週の月曜日に予約した部屋の件で相談があります",
            "来週の火曜日に予約した部屋の件で相談があります",
        ),
        ("Please increase my credit limit", "Please decrease my credit limit"),
        ("Please lock my card for me", "Please unlock my card for me"),
        ("Tell me the best way to learn C++", "Tell me the best way to learn C#"),
        (f"{TAIL[:99]} it was wonderful", f"{TAIL[:99]} it was terrible"),
        ("What is the capital of Iran", "What is the capital of Iraq"),
        ("Tell me more about plan A", "Tell me more about plan B"),
        ("Thanks for the quick reply :)", "Thanks for the quick reply :("),
        ("Thanks for the quick reply 😀", "Thanks for the quick reply 😡"),
        (f"Cancel my order {FORM}", f"Refund my order {FORM}"),
        (f"{FORM} It crashes on start", f"{FORM} Add a dark theme"),
    ],
)
def test_these_say_different_things(first, second, tail):
    assert not alike(first + tail, second + tail)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Please lock my debit card", "Please block my debit card"),
        ("What is the top-up limit?", "What is the auto top-up limit?"),
        ("आज दफ्तर में बहुत काम है", "आज दफ्तर में बहुत कम है"),
    ],
)
def test_in_a_short_text_less_is_another_meaning(first, second):
    assert not alike(first, second)


def test_blanks_repeat_nothing_and_marks_only_themselves():
    assert [*matches(["", " ", "", "?!", "...", "?!"])] == [(5, 3, 1.0)]
    assert not matches([("", ""), ("", "")])


def test_pairs_must_have_the_same_words_on_the_same_sides():
    pairs = [("a man is asleep", "he rests"), ("A man is asleep.", "He rests!")]
    pairs += [pairs[0][::-1], ("a man is", "asleep he rests"), ("a man is asleep", "he rest")]
    assert [match[:2] for match in matches(pairs)] == [(1, 0)]


@pytest.mark.parametrize("script", ALPHABETS)
def test_planted_copies_are_found_and_nothing_else_in_any_script(script):
    rng, space = np.random.default_rng(0), " " * (script not in ("Japanese", "Thai"))
    words = ["".join(rng.choice([*ALPHABETS[script]], 5)) for _ in range(300)]
    rows = rng.choice(words, (4000, 10)).tolist()
    texts = [space.join(row) for row in rows]
    edited = [space.join(np.delete(row, rng.integers(10))) for row in rows[:500]]
    expected = {(row, row) for row in range(500)}
    for found in (
        {(row - 4000, other) for row, other, _ in matches(texts + edited)},
        {(row, other) for row, other, _ in matches(edited, texts)},
    ):
        assert found <= expected
        assert len(found) >= 495


def test_a_crowd_of_one_template_hides_no_copy():
    words = nonsense(np.random.default_rng(0), 3000)
    texts = [f"Your parcel is on its way to {word} and will be there soon" for word in words]
    found = matches([text.upper() + "!" for text in texts[-500:]], texts)
    assert [other for _, other, _ in found] == [*range(2500, 3000)]


def test_a_group_does_not_grow_by_a_chain_but_shares_a_cluster():
    words = nonsense(np.random.default_rng(0), 16)
    texts = [" ".join(words[:count]) for count in (10, 12, 14, 16)]
    assert [match[:2] for match in matches(texts)] == [(1, 0), (3, 2)]
    assert Examples([*texts, "other"], np.zeros(5)).clusters.tolist() == [0, 0, 0, 0, 4]


@given(st.text(st.characters(max_codepoint=127, exclude_characters=":")))
def test_plain_text_has_the_same_form_by_the_quick_way(text):
    assert canonical.canonical(text) == canonical.canonical(text + "\u00ad")


@given(st.lists(st.text(max_size=30), max_size=8))
def test_any_text_that_is_not_blank_repeats_itself(texts):
    repeated = {match.row for match in matches(texts, texts)}
    assert repeated == {row for row, text in enumerate(texts) if canonical.canonical(text)}


def noisy(rows, seed):
    """Two labels in five are drawn anew, and each row has words by which to memorise it."""
    rng = np.random.default_rng(seed)
    themes = rng.choice([*THEMES], rows)
    texts = [" ".join([rng.choice(THEMES[theme]), *nonsense(rng, 6)]) for theme in themes]
    return texts, np.where(rng.random(rows) < 0.4, rng.choice([*THEMES], rows), themes).tolist()


VARIANTS = {
    "ticket": "[#{number}] {text}",
    "mention": "@{name} {text}",
    "link": "{text} https://t.co/{name}",
    "signature": "{text} Best wishes, {name}",
    "greeting": "Dear {name}, {text}",
}


@pytest.mark.parametrize("leak", ["copies", "dev", "all of dev", *VARIANTS])
def test_copies_flatter_neither_the_score_nor_the_precision(leak):
    (texts, labels), test, fresh = noisy(400, 0), noisy(1000, 1), noisy(300, 2)
    options = {"metric": "accuracy", "min_precision": 0.9}
    if leak == "copies":
        task = Task((texts + copied(texts) + copied(texts, 1), labels * 3), **options)
    elif leak in VARIANTS:
        names = nonsense(np.random.default_rng(9), 800)
        variants = [
            VARIANTS[leak].format(text=text, name=name, number=1000 + 7 * row)
            for row, (text, name) in enumerate(zip(texts * 2, names, strict=True))
        ]
        task = Task((texts + variants, labels * 3), **options)
    else:
        new = 300 * (leak == "dev")
        dev = copied(texts) + fresh[0][:new], labels + fresh[1][:new]
        task = Task((texts, labels), dev=dev, **options)
    model = manyhead.train({"theme": task})
    summary, true = model.summary()["theme"], model.evaluate({"theme": test})["theme"]
    clean = Task((texts, labels), dev=fresh if leak == "dev" else None, **options)
    without = manyhead.train({"theme": clean}).summary()["theme"]["score"]
    assert summary["score"] == pytest.approx(without, abs=0.02)
    assert summary["held_out"] == ("dev" if leak == "dev" else "folds")
    assert true["coverage"] == 0  # No threshold can give that precision on such labels.


def test_rows_of_one_template_are_not_one_cluster():
    texts = [f"Where is my order {number}?" for number in range(100)]
    clusters = Examples([*texts, "where is my order 7"], np.zeros(101)).clusters
    assert clusters.tolist() == [*range(100), 7]


@given(st.lists(st.text("aZ7 .:\n\0\x80éRe")))
def test_canonical_forms_are_those_of_each_text(texts):
    assert canonical.canonical_forms(texts) == [*map(canonical.canonical, texts)]


def test_clusters_are_the_same_from_any_blocks(monkeypatch):
    words = np.reshape(nonsense(np.random.default_rng(1), 600), (50, 12))
    texts = [" ".join(row) + end for end in ("", " thanks") for row in words]
    for module in canonical, minhash, clustering:
        monkeypatch.setattr(module, "_BLOCK", 7)
    assert Examples(texts, np.zeros(100)).clusters.tolist() == [*range(50)] * 2
