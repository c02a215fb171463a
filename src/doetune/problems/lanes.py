"""The innermost loop of Ant Colony System, 16 cities at a time.

Numba does not vectorise a loop that looks up whether each candidate has been visited. With the
visits held as bits, one vector holds 512 cities and the look-up is one shuffle, so this loop is
spelled out in LLVM's vector operations. They compile for any processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

LANES = 16
PAGE = 32 * LANES

_WORD = ir.IntType(32)
_VECTOR = ir.VectorType(_WORD, LANES)


def aligned(count: int, value: int) -> NDArray[np.int32]:
    """An array whose vectors each lie in one cache line, where they are read faster."""
    room = np.full(count + LANES, value, np.int32)
    return room[-room.ctypes.data // 4 % LANES :][:count]


def _all(value: int) -> Any:
    return ir.Constant(_VECTOR, [value] * LANES)


def _emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    keys, noise, unvisited, pages = (
        context.make_array(kind)(context, builder, array)
        for kind, array in zip(signature.args[:4], arguments, strict=False)
    )
    key_start, noise_start, word_start = arguments[4:]

    def load(array: Any, start: Any, vectors: Any) -> Any:
        place = builder.add(start, builder.mul(vectors, vectors.type(LANES)))
        pointer = builder.bitcast(builder.gep(array.data, [place]), _VECTOR.as_pointer())
        return builder.load(pointer, align=4)

    def larger(a: Any, b: Any) -> Any:
        return builder.select(builder.icmp_signed(">", a, b), a, b)

    best = cgutils.alloca_once_value(builder, _all(-1))  # type: ignore[no-untyped-call]
    with cgutils.for_range(builder, pages.nitems) as loop:
        key = load(keys, key_start, loop.index)
        page = load(unvisited, word_start, builder.load(builder.gep(pages.data, [loop.index])))
        which, words = builder.and_(builder.lshr(key, _all(5)), _all(LANES - 1)), _all(0)
        for lane in map(_WORD, range(LANES)):
            word = builder.extract_element(page, builder.extract_element(which, lane))
            words = builder.insert_element(words, word, lane)
        bit = builder.and_(words, builder.shl(_all(1), builder.and_(key, _all(31))))
        score = builder.add(key, load(noise, noise_start, loop.index))
        score = builder.select(builder.icmp_signed("!=", bit, _all(0)), score, _all(-1))
        builder.store(larger(score, builder.load(best)), best)
    top = builder.load(best)
    for distance in (8, 4, 2, 1):
        partners = ir.Constant(_VECTOR, [lane ^ distance for lane in range(LANES)])
        top = larger(top, builder.shuffle_vector(top, top, partners))
    return builder.sext(builder.extract_element(top, _WORD(0)), ir.IntType(64))


def _highest(
    _: Any,
    keys: Any,
    noise: Any,
    unvisited: Any,
    pages: Any,
    key_start: Any,
    noise_start: Any,
    word_start: Any,
) -> Any:
    """The largest key plus noise among unvisited cities, or -1. Only compiled code can call it.

    The three int32 arrays are read from their starts on, without a check of bounds. `pages` has an
    entry for each group of `LANES` keys: the `PAGE` of `unvisited` that holds their cities' bits.
    The lowest nine bits of a key are its city's place in that page.
    """
    words, places = types.int32[::1], types.int64[::1]
    return types.int64(words, words, words, places, *[types.int64] * 3), _emit


highest: Any = intrinsic(_highest)
