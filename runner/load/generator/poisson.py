"""A Poisson process of one arrival per unit of position, any part of which can be computed without the rest.

Arrivals come in blocks. The length of many blocks together has a gamma distribution, and is split into halves until
one block is left, so a far arrival costs a few dozen draws. All of them are from a hash and not from a
library's generator, since machines with different versions must agree.
"""

import functools
import math
from array import array
from bisect import bisect_left
from hashlib import shake_128
from statistics import NormalDist

import numpy as np

from runner.load.histogram import Floats

BLOCK = 1024  # arrivals
_LEVELS = 44  # the whole is 2**44 blocks: five years at the highest rate
_NORMAL = NormalDist()


def position_of(seed: int, arrival: int) -> float:
    """Arrival 0 is the first after position 0. Those before it, in the warmup, are a second process, mirrored."""
    if arrival < 0:
        block, place = divmod(-arrival - 1, BLOCK)
        return -_block(seed, "warmup", block)[place]
    block, place = divmod(arrival, BLOCK)
    return _block(seed, "window", block)[place]


def first_from(seed: int, position: float) -> int:
    """The first arrival at `position` or beyond."""
    if position < 0:
        return -_count_below(seed, "warmup", math.nextafter(-position, math.inf))
    return _count_below(seed, "window", position)


def _count_below(seed: int, side: str, position: float) -> int:
    node = 1
    for _ in range(_LEVELS):
        node = 2 * node + (position > _span(seed, side, 2 * node)[1])
    block = node - (1 << _LEVELS)
    return block * BLOCK + bisect_left(_block(seed, side, block), position)


@functools.lru_cache(maxsize=128)
def _block(seed: int, side: str, block: int) -> "array[float]":
    """Its arrivals' positions: exponential gaps, scaled so that the last ends the block."""
    start, end = _span(seed, side, (1 << _LEVELS) + block)
    sums = np.cumsum(-np.log(_draws(f"{seed}/{side}/gaps/{block}", BLOCK)))
    return array("d", np.minimum(start + (end - start) * sums / sums[-1], end).tobytes())


@functools.lru_cache(maxsize=512)
def _span(seed: int, side: str, node: int) -> tuple[float, float]:
    """Where some blocks begin and end. Node 1 is all of them, and the halves of node n are 2n and 2n + 1."""
    if node == 1:
        return 0.0, _gamma(seed, side, node)
    start, end = _span(seed, side, node // 2)
    left, right = _gamma(seed, side, node & ~1), _gamma(seed, side, node | 1)
    middle = start + (end - start) * left / (left + right)
    return (middle, end) if node & 1 else (start, middle)


def _gamma(seed: int, side: str, node: int) -> float:
    """The sum of as many exponential gaps as the node has arrivals, by Wilson and Hilferty's cube of a normal."""
    arrivals = BLOCK << (_LEVELS + 1 - node.bit_length())
    normal = _NORMAL.inv_cdf(float(_draws(f"{seed}/{side}/length/{node}", 1)[0]))
    return arrivals * (1 - 1 / (9 * arrivals) + normal / (3 * math.sqrt(arrivals))) ** 3


def _draws(key: str, count: int) -> Floats:
    """Between 0 and 1, and never either."""
    bits = np.frombuffer(shake_128(key.encode()).digest(8 * count), "<u8") >> 12
    draws: Floats = (bits + 0.5) / 2**52
    return draws
