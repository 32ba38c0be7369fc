"""Plain text, with one row a line."""

from collections.abc import Iterator, Sequence
from itertools import repeat

from manyhead.io.table import Reading, Row, RowStream, Run
from manyhead.io.text_stream import TextStream


def read_lines(stream: TextStream, reading: Reading) -> RowStream:
    """Every line is a row, blank or not. In a pair, a tab separates the two texts."""
    pairs = reading.pairs

    def rows() -> Iterator[Row | Run]:
        for block in stream.blocks():
            columns: list[Sequence[str]] = [block.sound_lines or block.bare_lines]
            if pairs:
                first, _, second = zip(*map(str.partition, columns[0], repeat("\t")), strict=True)
                columns = [list(first), list(second)]
            if block.sound_lines:
                yield Run(block.first, columns, len(block.text))
                continue
            for (number, line), *cells in zip(block.numbered(), *columns, strict=True):
                yield number, stream.fault_in(line) or cells

    return RowStream(stream.source, ["text_a", "text_b"] if pairs else ["text"], "lines", rows())
