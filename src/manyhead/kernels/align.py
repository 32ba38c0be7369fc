"""Features of a pair of texts, from each word's nearest word in the other text.

This is the biattention of Ahmad et al. (section 3.5) with hard attention over static vectors.
The two texts of pair `p` are rows `2p` and `2p + 1` of the ragged words.
"""

from typing import Any, NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.kernels.embedding_bag import add_row, dot_rows
from manyhead.kernels.hashing import combine
from manyhead.kernels.jit import helper, kernel
from manyhead.kernels.simd import LANES, load, prefetch, splat, store, total

BINS = 8  # Of match strength; the last is for the very same word.
SIDE_NUMBERS = 2 * BINS + 12
POOLS, _POOL_SCALE = 7, 2.0
MATCHED = 0.9  # A word whose match is weaker counts as unmatched.
CROSSED = 6  # So many unmatched words of each text are paired with those of the other.
WINDOW = 4  # Words on each side of a target.
KEYS_PER_WORD = 3
KEYS_PER_PAIR = CROSSED * CROSSED + 4 * WINDOW + 2

# What a sparse feature says about its word, for the first text; add one for the second.
_UNMATCHED, _SHARED, _BIGRAM, _SWAP, _CROSS, _NEAR, _OPENING = 1, 3, 5, 7, 9, 11, 13


class PairWords(NamedTuple):
    words: Array
    starts: Array
    keys: Array  # Of each distinct word, as are the next two.
    units: Array  # Its vector, scaled to length one.
    weights: Array  # How much it matters: grows with its vector's length.
    partners: Array  # For each word of each text, the position of its nearest in the other text.
    strengths: Array  # The cosine between the two.


@helper
def _ask_for(x: PairWords, i: int) -> None:
    """Ask for the vector of a word that comes soon."""
    first = x.words[np.uint64(min(i, len(x.words) - 1))] * x.units.shape[1]
    for column in range(0, x.units.shape[1], 2 * LANES):
        prefetch(x.units, first + column)


@helper
def _four_dots(units: Array, a: int, b: int, c: int, d: int) -> tuple[Any, Any, Any, Any]:
    """Return `dot_rows` of a and c, a and d, b and c, b and d, with half of its loads."""
    width = units.shape[1]
    a, b, c, d = a * width, b * width, c * width, d * width
    ac = ad = bc = bd = ac_odd = ad_odd = bc_odd = bd_odd = splat(0)
    for step in range(width // (2 * LANES)):
        at = step * 2 * LANES
        p, q = load(units, a + at), load(units, b + at)
        r, s = load(units, c + at), load(units, d + at)
        ac, ad, bc, bd = ac + p * r, ad + p * s, bc + q * r, bd + q * s
        at += LANES
        p, q = load(units, a + at), load(units, b + at)
        r, s = load(units, c + at), load(units, d + at)
        ac_odd, ad_odd = ac_odd + p * r, ad_odd + p * s
        bc_odd, bd_odd = bc_odd + q * r, bd_odd + q * s
    if width % (2 * LANES):
        at = width - LANES
        p, q = load(units, a + at), load(units, b + at)
        r, s = load(units, c + at), load(units, d + at)
        ac, ad, bc, bd = ac + p * r, ad + p * s, bc + q * r, bd + q * s
    return total(ac + ac_odd), total(ad + ad_odd), total(bc + bc_odd), total(bd + bd_odd)


@helper
def _offer(x: PairWords, i: Any, j: Any, dot: Any) -> None:
    """Make two words each other's partners where they are nearer than any before."""
    cosine = np.float32(1) if x.words[i] == x.words[j] else min(dot, np.float32(0.99))
    for own, other in (i, j), (j, i):
        nearer = -np.int64(cosine > x.strengths[own])  # A mask, since a branch would often miss.
        x.partners[own] = np.int64(other) & nearer | x.partners[own] & ~nearer
        x.strengths[own] = max(x.strengths[own], cosine)


@kernel
def align(x: PairWords) -> None:
    """Fill in `partners`, which start as -1, and `strengths`, which start as zeros."""
    asked = 0
    for text in range(0, len(x.starts) - 1, 2):
        first, second, end = x.starts[text], x.starts[text + 1], x.starts[text + 2]
        asked, wanted = max(asked, end), x.starts[min(text + 4, len(x.starts) - 1)]
        # Two words meet two at a time. An odd one out comes twice.
        for left in range(first, second, 2):
            i, k = np.uint64(left), np.uint64(min(left + 1, second - 1))
            for right in range(second, end, 2):
                if asked < wanted:
                    _ask_for(x, asked)
                    asked += 1
                j, m = np.uint64(right), np.uint64(min(right + 1, end - 1))
                ij, im, kj, km = _four_dots(x.units, x.words[i], x.words[k], x.words[j], x.words[m])
                _offer(x, i, j, ij)
                _offer(x, i, m, im)
                _offer(x, k, j, kj)
                _offer(x, k, m, km)


@helper
def _target(x: PairWords, text: int) -> int:
    """Return where the first text stands, word for word, inside the second, or -1."""
    first, second, end = x.starts[text], x.starts[text + 1], x.starts[text + 2]
    length = second - first
    for start in range(second, end - length + 1 if length else second):
        same = 0
        while same < length and x.words[first + same] == x.words[start + same]:
            same += 1
        if same == length:
            return start
    return -1


@helper
def _in_order(x: PairWords, i: int, first: int, other: int, other_end: int) -> bool:
    """Tell whether the other text holds word `i` together with the word before it."""
    if i == first or x.strengths[i] < 1 or x.strengths[i - 1] < 1:
        return False
    for j in range(other + 1, other_end):
        if x.words[j] == x.words[i] and x.words[j - 1] == x.words[i - 1]:
            return True
    return False


@helper
def _describe_side(x: PairWords, text: int, pools: Array, numbers: Array) -> None:
    """Pool one text and what is left unmatched of it, and count its match strengths."""
    side = text & 1
    first, end = x.starts[text], x.starts[text + 1]
    other, other_end = x.starts[text ^ 1], x.starts[(text ^ 1) + 1]
    mass = 1e-6
    for i in range(first, end):
        mass += x.weights[x.words[i]]
    matched = lost = most_lost = in_order = swapped = unmatched = 0.0
    weakest = 1.0
    latest = -1
    for i in range(first, end):
        word, strength = x.words[i], x.strengths[i]
        weight = x.weights[word]
        _ask_for(x, i + 2)
        add_row(pools, side, x.units, word, weight)
        if strength < 1:
            add_row(pools, 2 + side, x.units, word, weight * (1 - strength))
        level = BINS - 1 if strength == 1 else int(strength * (BINS - 1))
        numbers[level] += 3 * weight / mass
        numbers[BINS + level] += weight
        matched += weight * strength
        lost += weight * (1 - strength)
        most_lost = max(most_lost, weight * (1 - strength))
        weakest = min(weakest, strength)
        unmatched += strength < MATCHED
        in_order += _in_order(x, i, first, other, other_end)
        if strength > 0.5 and weight > 0.5:
            swapped += x.partners[i] < latest
            latest = x.partners[i]
    for level in range(BINS):
        numbers[BINS + level] = np.log1p(numbers[BINS + level])
    at, length = 2 * BINS, max(end - first, 1)
    numbers[at] = 3 * matched / mass
    numbers[at + 1] = np.log1p(lost)
    numbers[at + 2] = most_lost
    numbers[at + 3] = 2 * weakest
    numbers[at + 4] = np.log1p(unmatched)
    numbers[at + 5] = 3 * in_order / length
    numbers[at + 6] = np.log1p(swapped)
    numbers[at + 7] = np.log(length) - 2
    numbers[at + 8] = np.log1p(mass) - 2
    numbers[at + 9] = x.strengths[first] if end > first else 0
    numbers[at + 10] = x.strengths[end - 2] if end > first + 1 else 0


@helper
def _rescale(pools: Array, row: int, threshold: float) -> None:
    scale = np.float32(1 / np.sqrt(dot_rows(pools, row, pools, row) + threshold))
    for column in range(pools.shape[1]):
        pools[row, column] *= scale


@kernel
def dense_features(x: PairWords, chosen: Array, pool: Array, numbers: Array, out: Array) -> None:
    """Describe each chosen pair by its pools, and then each side's numbers.

    `pool` (POOLS, width) and `numbers` (2, SIDE_NUMBERS) are scratch, and zeros. The pools are u,
    v, the unmatched part of each, the words around a target, `|u - v|` and `u * v`.
    """
    for row in range(len(chosen)):
        text = 2 * chosen[row]
        for side in range(2):
            _describe_side(x, text + side, pool, numbers[side])
            _rescale(pool, side, 1e-6)
            _rescale(pool, 2 + side, 0.5)
        target = _target(x, text)
        if target >= 0:
            second, end = x.starts[text + 1], x.starts[text + 2]
            last = target + second - x.starts[text] - 1
            for i in range(max(second, target - 3 * WINDOW), min(end, last + 3 * WINDOW + 1)):
                distance = max(target - i, i - last)
                if distance > 0:
                    add_row(pool, 4, x.units, x.words[i], x.weights[x.words[i]] / (1 + distance))
            _rescale(pool, 4, 0.1)
        width = pool.shape[1]
        spread = np.float32(np.sqrt(width) / 2)
        for column in range(width):
            pool[5, column] = abs(pool[0, column] - pool[1, column])
            pool[6, column] = pool[0, column] * pool[1, column] * spread
        numbers[0, SIDE_NUMBERS - 1] = 3 * dot_rows(pool, 0, pool, 1)
        numbers[1, SIDE_NUMBERS - 1] = 3 * dot_rows(pool, 2, pool, 3)
        _move(pool, _POOL_SCALE, out[row])
        _move(numbers, 1.0, out[row, pool.size :])


@helper
def _move(scratch: Array, scale: float, out: Array) -> None:
    for at in range(0, scratch.size, LANES):
        store(out, at, splat(scale) * load(scratch, at))
        store(scratch, at, splat(0))


@kernel
def sparse_features(x: PairWords, picks: Array, out: Array, starts: Array) -> None:
    """List the keys of each pair's sparse features. `picks` is scratch of shape (2, CROSSED)."""
    count = starts[0] = 0
    for text in range(0, len(x.starts) - 1, 2):
        picked_first = picked = 0
        for side in range(2):
            picked_first, picked = picked, 0
            previous = np.uint64(0)
            for i in range(x.starts[text + side], x.starts[text + side + 1]):
                key = x.keys[x.words[i]]
                unmatched = x.strengths[i] < MATCHED
                out[count] = combine((_UNMATCHED if unmatched else _SHARED) + side, key)
                count += 1
                if side or unmatched or (previous and x.strengths[i - 1] < MATCHED):
                    out[count] = combine(_BIGRAM + side, combine(previous, key))
                    count += 1
                if unmatched and x.strengths[i] > 0.25:
                    out[count] = combine(_SWAP + side, combine(x.keys[x.words[x.partners[i]]], key))
                    count += 1
                if unmatched:
                    picked = _keep_weightiest(x, picks[side], picked, x.words[i])
                previous = key
        for a in range(picked_first):
            for b in range(picked):
                out[count] = combine(_CROSS, combine(x.keys[picks[0, a]], x.keys[picks[1, b]]))
                count += 1
        first, second, end = x.starts[text], x.starts[text + 1], x.starts[text + 2]
        if first < second < end:
            out[count] = combine(_OPENING, combine(x.keys[x.words[first]], x.keys[x.words[second]]))
            count += 1
        target = _target(x, text)
        if target >= 0:
            last = target + second - first - 1
            for i in range(max(second, target - WINDOW), min(end, last + WINDOW + 1)):
                if not target <= i <= last:
                    out[count] = combine(_NEAR + (i > last), x.keys[x.words[i]])
                    count += 1
        starts[text // 2 + 1] = count


@helper
def _keep_weightiest(x: PairWords, picks: Array, count: int, word: int) -> int:
    lightest = 0
    for i in range(count):
        if picks[i] == word:
            return count
        if x.weights[picks[i]] < x.weights[picks[lightest]]:
            lightest = i
    if count < len(picks):
        picks[count] = word
        return count + 1
    if x.weights[word] > x.weights[picks[lightest]]:
        picks[lightest] = word
    return count
