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
from manyhead.kernels.simd import LANES, larger, load, prefetch, splat, store, total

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
def _word_at(x: PairWords, i: int) -> Any:
    """Return the word at this place, or the last one."""
    return np.int64(x.words[np.uint64(min(i, len(x.words) - 1))])


@helper
def _four_dots(units: Array, a: int, b: int, c: int, d: int, later: int) -> tuple[Any, ...]:
    """Return `dot_rows` of a and c, a and d, b and c, b and d, and ask for a later row."""
    width = units.shape[1]
    a, b, c, d = a * width, b * width, c * width, d * width
    ac = ad = bc = bd = ac_odd = ad_odd = bc_odd = bd_odd = splat(0)
    for step in range(width // (2 * LANES)):
        at = step * 2 * LANES
        prefetch(units, later * width + at)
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
def _cosine(word: Any, other: Any, dot: Any) -> Any:
    return np.float32(1) if word == other else min(dot, np.float32(0.99))


@helper
def _offer(x: PairWords, own: int, first: int, to_first: Any, second: int, to_second: Any) -> None:
    """Give a word the nearer of two partners, if that is nearer than any before."""
    at, best = np.uint64(own), max(to_first, to_second)
    # Masks, since branches would often miss.
    partner = first + (second - first & -np.int64(to_second > to_first))
    x.partners[at] += partner - x.partners[at] & -np.int64(best > x.strengths[at])
    x.strengths[at] = max(x.strengths[at], best)


@kernel
def align(x: PairWords) -> None:
    """Fill in `partners`, which start as -1, and `strengths`, which start as zeros."""
    asked = 0
    for text in range(0, len(x.starts) - 1, 2):
        first, second, end = x.starts[text], x.starts[text + 1], x.starts[text + 2]
        asked, wanted = max(asked, end), x.starts[min(text + 4, len(x.starts) - 1)]
        # Two words meet two at a time. An odd one out comes twice.
        for i in range(first, second, 2):
            k = min(i + 1, second - 1)
            a, b = _word_at(x, i), _word_at(x, k)
            for j in range(second, end, 2):
                m = min(j + 1, end - 1)
                c, d = _word_at(x, j), _word_at(x, m)
                ac, ad, bc, bd = _four_dots(x.units, a, b, c, d, _word_at(x, asked))
                asked = min(asked + 1, wanted)
                ac, ad = _cosine(a, c, ac), _cosine(a, d, ad)
                bc, bd = _cosine(b, c, bc), _cosine(b, d, bd)
                _offer(x, i, j, ac, m, ad)
                _offer(x, k, j, bc, m, bd)
                _offer(x, j, i, ac, k, bc)
                _offer(x, m, i, ad, k, bd)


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
def _pool_side(x: PairWords, text: int, pools: Array) -> None:
    """Pool one text and what is left unmatched of it, two words at a time."""
    width, last = x.units.shape[1], x.starts[text + 1] - 1
    whole, unmatched = (text & 1) * width, (2 + (text & 1)) * width
    for i in range(x.starts[text], last + 1, 2):
        k = min(i + 1, last)
        a, b, c, d = _word_at(x, i), _word_at(x, k), _word_at(x, k + 3), _word_at(x, k + 4)
        of_a, of_b = x.weights[a], x.weights[b] * (i < k)
        lost_a, lost_b = of_a * (1 - x.strengths[i]), of_b * (1 - x.strengths[k])
        for step in range(width // LANES):
            at = step * LANES
            prefetch(x.units, (d if step & 1 else c) * width + at)
            p, q = load(x.units, a * width + at), load(x.units, b * width + at)
            store(pools, whole + at, load(pools, whole + at) + splat(of_a) * p + splat(of_b) * q)
            rest = load(pools, unmatched + at) + splat(lost_a) * p + splat(lost_b) * q
            store(pools, unmatched + at, rest)


@helper
def _describe_side(x: PairWords, text: int, numbers: Array) -> None:
    """Count the match strengths of one text."""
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
    scale = splat(1 / np.sqrt(dot_rows(pools, row, pools, row) + threshold))
    for at in range(row * pools.shape[1], (row + 1) * pools.shape[1], LANES):
        store(pools, at, load(pools, at) * scale)


@kernel
def dense_features(x: PairWords, chosen: Array, pool: Array, numbers: Array, out: Array) -> None:
    """Describe each chosen pair by its pools, and then each side's numbers.

    `pool` (POOLS, width) and `numbers` (2, SIDE_NUMBERS) are scratch, and zeros. The pools are u,
    v, the unmatched part of each, the words around a target, `|u - v|` and `u * v`.
    """
    for row in range(len(chosen)):
        text = 2 * chosen[row]
        for side in range(2):
            _pool_side(x, text + side, pool)
            _describe_side(x, text + side, numbers[side])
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
        for at in range(0, width, LANES):
            u, v = load(pool, at), load(pool, width + at)
            store(pool, 5 * width + at, larger(u - v, v - u))
            store(pool, 6 * width + at, u * v * splat(np.sqrt(width) / 2))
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
