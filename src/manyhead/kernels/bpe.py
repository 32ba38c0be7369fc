"""Byte-pair encoding of single words, as the BPE models of SentencePiece and GPT-2 do it."""

from manyhead.arrays import Array
from manyhead.kernels.hashing import combine, find
from manyhead.kernels.jit import helper, kernel


@kernel
def merge_keys(merges: Array, out: Array) -> None:
    for rank in range(len(merges)):
        out[rank] = combine(merges[rank, 0], merges[rank, 1])


@helper
def _spell(point: int, characters: Array, byte_ids: Array, out: Array, at: int) -> int:
    """Write a character's token, or those of its UTF-8 bytes; return the next free place."""
    if point < len(characters) and characters[point] >= 0:
        out[at] = characters[point]
        return at + 1
    width = 1 if point < 0x80 else 2 if point < 0x800 else 3 if point < 0x10000 else 4
    for i in range(width - 1, 0, -1):
        out[at + i] = byte_ids[0x80 | point & 0x3F]
        point >>= 6
    out[at] = byte_ids[point if width == 1 else (0xFF00 >> width & 0xFF) | point]
    return at + width


@kernel
def encode(
    points: Array,
    point_starts: Array,
    mark: int,
    characters: Array,
    byte_ids: Array,
    merges: Array,
    merge_slots: Array,
    ranks: Array,
    out: Array,
    starts: Array,
) -> None:
    """Cut words, each with `mark` in front, into ragged token numbers.

    `merges` has rows (left, right, result), best first.
    """
    first = starts[0] = 0
    for word in range(len(point_starts) - 1):
        end = _spell(mark, characters, byte_ids, out, first)
        for i in range(point_starts[word], point_starts[word + 1]):
            end = _spell(points[i], characters, byte_ids, out, end)
        gaps = end - first - 1
        for gap in range(gaps):
            ranks[gap] = find(merge_slots, combine(out[first + gap], out[first + gap + 1]))
        while True:
            best, best_rank = -1, len(merges)
            for gap in range(gaps):
                if 0 <= ranks[gap] < best_rank:
                    best, best_rank = gap, ranks[gap]
            if best < 0:
                break
            out[first + best] = merges[best_rank, 2]
            gaps -= 1
            for gap in range(best + 1, gaps + 1):
                out[first + gap] = out[first + gap + 1]
                ranks[gap] = ranks[gap + 1]
            for gap in range(max(best - 1, 0), min(best + 1, gaps)):
                ranks[gap] = find(merge_slots, combine(out[first + gap], out[first + gap + 1]))
        first = starts[word + 1] = first + gaps + 1
