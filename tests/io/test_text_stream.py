import io
import sys

import pytest

import manyhead
from manyhead.io.table import Reading
from manyhead.io.text_stream import STDIN, open_text
from tests.samples import dataset

WESTERN = ["Größe passt nicht", "a “free” £5 voucher", "café", "Rückgabe für 5 € bitte"]
OTHERS = ["где моя посылка", "我的卡在哪里 今天", "so good 😀 😀 😀", "أين بطاقتي"]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def read(path):
    with open_text(path, Reading()) as stream:
        return stream.read(-1)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(t, e) for t in WESTERN + OTHERS for e in UNICODE]
    + [(t, "cp1252") for t in WESTERN]
    + [("\ue440\ue441 ★→", e) for e in UNICODE[:3]],
)
def test_a_sample_may_end_anywhere(write, text, encoding):
    for shift in range(4):
        content = "text,label" + "s" * shift + "\n" + f"{text},good\n" * 700
        assert read(write("t.csv", content, encoding)) == content


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(write, encoding):
    content = "text,label\n" + "a plain row,x\n" * 200_000 + "déjà vu,y\n"
    assert read(write("t.csv", content, encoding)) == content


@pytest.mark.parametrize("first", [7, 1448, 1 << 16])
def test_a_pipe_may_cut_a_character(monkeypatch, first):
    class Packets(io.BytesIO):
        def readinto1(self, buffer):
            return super().readinto1(memoryview(buffer)[:first])

    content = "xy" + "где моя посылка" * 200 + "\n" + "где моя посылка\n" * 3000
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Packets(content.encode())))
    assert read(STDIN) == content


@pytest.mark.parametrize("rows", [9, 2000])
def test_a_byte_that_windows_leaves_unassigned_is_read(write, rows):
    content = "text,label\nit is a “plain” row" + ",x\na plain row" * rows + " and so on "
    path = write("t.csv", content.encode("cp1252") + b"\x90,y\n")
    assert read(path) == content + "\x90,y\n"


@pytest.mark.parametrize("content", ["€\n", "…\n", "a\u200bb\n", "½ ± §", "Ã©"])
def test_utf_8_may_be_all_symbols(write, content):
    assert read(write("t.txt", content)) == content


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_long_line_without_a_blank(write, encoding):
    for shift in range(3):
        content = "x" * shift + "我的卡在哪里今天还没有收到" * 900
        assert read(write("t.txt", content, encoding)) == content


def test_a_stray_byte_in_utf_8_is_not_passed_over_in_silence(write, caplog):
    sound, stray = "thé au lait,x\n".encode(), b"caf\xe9 noir,y\n"
    with pytest.raises(manyhead.DataError, match="line 3: some bytes are not utf-8"):
        dataset(write("t.csv", b"text,label\n" + sound + stray))
    dataset(write("t.csv", b"text,label\n" + stray + sound))
    assert "is not UTF-8" in caplog.text
