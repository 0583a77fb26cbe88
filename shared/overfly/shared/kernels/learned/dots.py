"""A layer of whole-number weights on rows of bytes, with each CPU's own dot-product instructions.

The sums are exact, so every CPU gives the same bytes. Nothing here checks bounds.
"""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import cv2
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from overfly.shared.kernels.jit import aligned_empty, intrinsic, kernel
from overfly.shared.kernels.simd import ARM, CPU_FEATURES, joined

INPUT_STEP, OUTPUT_STEP = 16, 32  # a layer's inputs and outputs are multiples of these
# Without a dot-product instruction, products are first added in 16 bits, where larger ones would overflow.
MOST_WEIGHT = 63

# A Pi 5 has these and a Pi 4 has not. One card flies in both, so the kernel holds both forms.
HAS_DOT = ARM and cv2.checkHardwareSupport(101)  # CV_CPU_NEON_DOTPROD

_I8, _I16, _I32, _I64 = map(ir.IntType, (8, 16, 32, 64))


def _of(kind: Any, lanes: int) -> Any:
    return ir.VectorType(kind, lanes)


def _all(kind: Any, lanes: int, value: int) -> Any:
    return ir.Constant(_of(kind, lanes), [value] * lanes)


class _Emitter:
    """Emits the instructions that every form shares."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def call(self, name: str, result: Any, *args: Any) -> Any:
        shape = ir.FunctionType(result, [arg.type for arg in args])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, shape, name), args)

    def at(self, start: Any, offset: Any, kind: Any = _I8) -> Any:
        offset = _I64(offset) if isinstance(offset, int) else offset
        return self.builder.bitcast(self.builder.gep(start, [offset]), kind.as_pointer())

    def load(self, start: Any, offset: Any, kind: Any) -> Any:
        return self.builder.load(self.at(start, offset, kind), align=1)

    def pick(self, lanes: Any, first: Any, second: Any = None) -> Any:
        lanes = list(lanes)
        return self.builder.shuffle_vector(first, second or first, ir.Constant(_of(_I32, len(lanes)), lanes))

    def signed(self, row: Any) -> Any:
        """Sixteen inputs, each less 128."""
        return self.builder.xor(self.load(row, 0, _of(_I8, 16)), _all(_I8, 16, -128))

    def assembly(self, text: str, constraints: str, result: Any, *args: Any) -> Any:
        """LLVM keeps these in the order given. Its own order would need more registers than there are."""
        binding.initialize_native_asmparser()
        shape = ir.FunctionType(result, [arg.type for arg in args])
        return self.builder.asm(shape, text, constraints, args, side_effect=True)

    def to_bytes(self, sums: Any, shifts: Any) -> Any:
        """clip(sums >> shifts, 0, 255)"""
        builder, lanes = self.builder, sums.type.count
        if not ARM:
            sums = builder.ashr(sums, shifts)
            for name, limit in (("smax", 0), ("smin", 255)):
                sums = self.call(f"llvm.{name}.v{lanes}i32", sums.type, sums, _all(_I32, lanes, limit))
            return builder.trunc(sums, _of(_I8, lanes))
        halves = []
        for four in (range(i, i + 4) for i in range(0, lanes, 4)):
            both = self.pick(four, sums), self.pick(four, shifts)
            shifted = self.call("llvm.aarch64.neon.sshl.v4i32", _of(_I32, 4), *both)
            halves.append(self.call("llvm.aarch64.neon.sqxtn.v4i16", _of(_I16, 4), shifted))
        eights = (joined(builder, halves[i : i + 2]) for i in range(0, len(halves), 2))
        return joined(
            builder, [self.call("llvm.aarch64.neon.sqxtun.v8i8", _of(_I8, 8), each) for each in eights]
        )


# A step adds 16 inputs of each row to its sums. `weights[q]` points to four inputs' weights for each output.
_Sums = list[list[Any]]


def _x86_step(code: _Emitter, sums: _Sums, rows: list[Any], weights: list[Any]) -> None:
    builder, words = code.builder, sums[0][0].type
    octets = _of(_I8, 4 * words.count)
    for q, r, v in product(range(4), range(len(rows)), range(len(sums[0]))):
        four = code.pick([0] * words.count, code.load(rows[r], 4 * q, _of(_I32, 1)))
        factors = code.load(weights[q], v * octets.count, words)
        if words.count == 16:
            sums[r][v] = code.call("llvm.x86.avx512.vpdpbusd.512", words, sums[r][v], four, factors)
        else:
            both = (builder.bitcast(vector, octets) for vector in (four, factors))
            pairs = code.call("llvm.x86.avx2.pmadd.ub.sw", _of(_I16, 16), *both)
            fours = code.call("llvm.x86.avx2.pmadd.wd", words, pairs, _all(_I16, 16, 1))
            sums[r][v] = builder.add(sums[r][v], fours)


def _arm_dot_step(code: _Emitter, sums: _Sums, rows: list[Any], weights: list[Any]) -> None:
    # Written as assembly, which LLVM lets through even when it builds for a CPU without it.
    inputs = [code.signed(row) for row in rows]
    for q, v in product(range(4), range(len(sums[0]))):
        factors = code.load(weights[q], 16 * v, _of(_I8, 16))
        text = f".arch_extension dotprod\nsdot $0.4s, $2.16b, $3.4b[{q}]"
        for row, sixteen in zip(sums, inputs, strict=True):
            row[v] = code.assembly(text, "=w,0,w,w", row[v].type, row[v], factors, sixteen)


def _plain_step(code: _Emitter, sums: _Sums, rows: list[Any], weights: list[Any]) -> None:
    """Each output has two lanes of the sums."""
    builder, octets = code.builder, _of(_I8, 16)
    inputs = [builder.bitcast(code.signed(row), _of(_I32, 4)) for row in rows]
    fours = [[builder.bitcast(code.pick([q] * 4, words), octets) for q in range(4)] for words in inputs]
    for v in range(len(sums[0]) // 2):
        factors = [code.load(quarter, 16 * v, octets) for quarter in weights]
        for (row, values), half in product(zip(sums, fours, strict=True), (0, 1)):
            row[2 * v + half] = _add_products(code, row[2 * v + half], half, values, factors)


def _add_products(code: _Emitter, sums: Any, half: int, values: list[Any], factors: list[Any]) -> Any:
    """Multiply one half of each of four pairs of vectors, and add the neighbouring products to `sums`."""
    builder, halves = code.builder, _of(_I16, 8)
    if ARM:
        suffix, lanes = ("2", "16b") if half else ("", "8b")
        lines = [
            f"{'smlal' if q else 'smull'}{suffix} $1.8h, ${3 + q}.{lanes}, ${7 + q}.{lanes}" for q in range(4)
        ]
        text, result = "\n".join([*lines, "sadalp $0.4s, $1.8h"]), ir.LiteralStructType([sums.type, halves])
        return builder.extract_value(
            code.assembly(text, "=w,=&w,0" + ",w" * 8, result, sums, *values, *factors), 0
        )
    total = _all(_I16, 8, 0)
    for pair in zip(values, factors, strict=True):
        wide = (builder.sext(code.pick(range(8 * half, 8 * half + 8), each), halves) for each in pair)
        total = builder.add(total, builder.mul(*wide))
    even, odd = (builder.sext(code.pick(range(i, 8, 2), total), sums.type) for i in (0, 1))
    return builder.add(sums, builder.add(even, odd))


class _Form(NamedTuple):
    """One way to fill OUTPUT_STEP outputs of so many rows, whose sums fit in the registers."""

    step: Callable[[_Emitter, _Sums, list[Any], list[Any]], None]
    rows: int
    lanes: int  # of each vector of sums


_ARM_DOT = _Form(_arm_dot_step, 3, 4)
if "+avx512vnni" in CPU_FEATURES:
    _USUAL = _Form(_x86_step, 8, 16)
elif "+avx2" in CPU_FEATURES:
    _USUAL = _Form(_x86_step, 2, 8)
else:
    _USUAL = _Form(_plain_step, 1, 4)


def pack(weights: np.ndarray, biases: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """A layer as `dense` reads it, from inputs × outputs of int8 and each output's bias and shift.

    For each 32 outputs come their biases, their shifts, and then four inputs' weights to a word.
    """
    inputs, outputs = weights.shape
    words = weights.reshape(-1, 4, outputs).swapaxes(1, 2).copy().view(np.int32)[..., 0]
    if _USUAL.step is _plain_step:  # its inputs, like those of ARM's dot product, are signed
        biases = biases + 128 * weights.sum(axis=0)
    shifts = -shifts.astype(int) if ARM else shifts  # it has only a shift to the left
    rows = np.vstack([biases, shifts, words]).reshape(2 + inputs // 4, -1, OUTPUT_STEP).swapaxes(0, 1)
    packed = aligned_empty(rows.shape, np.int32)
    packed[:] = rows
    return packed


def _block(code: _Emitter, form: _Form, rows: list[Any], targets: list[Any], layer: Any, steps: Any) -> None:
    builder, line = code.builder, 4 * OUTPUT_STEP
    doubled, wide = form.step is _plain_step, _of(_I32, OUTPUT_STEP)
    start = _all(_I32, 2 * OUTPUT_STEP, 0) if doubled else code.load(layer, 0, wide)
    starts = [code.pick(range(i, i + form.lanes), start) for i in range(0, start.type.count, form.lanes)]
    slots = [[cgutils.alloca_once_value(builder, vector) for vector in starts] for _ in rows]
    with cgutils.for_range(builder, steps) as loop:
        sums = [[builder.load(slot) for slot in row] for row in slots]
        inputs, weights = (builder.mul(loop.index, _I64(size)) for size in (INPUT_STEP, 4 * line))
        quarters = [code.at(code.at(layer, weights), (2 + q) * line) for q in range(4)]
        form.step(code, sums, [code.at(row, inputs) for row in rows], quarters)
        for row, vectors in zip(slots, sums, strict=True):
            for slot, vector in zip(row, vectors, strict=True):
                builder.store(vector, slot)
    for row, target in zip(slots, targets, strict=True):
        total = joined(builder, [builder.load(slot) for slot in row])
        if doubled:
            total = builder.add(*(code.pick(range(i, total.type.count, 2), total) for i in (0, 1)))
            total = builder.add(total, code.load(layer, 0, wide))
        octets = code.to_bytes(total, code.load(layer, line, wide))
        builder.store(octets, code.at(target, 0, octets.type), align=1)


def _layer(code: _Emitter, form: _Form, inputs: Any, layer: Any, out: Any) -> None:
    builder = code.builder
    count, parts, words = (
        builder.extract_value(array.shape, axis) for array, axis in ((inputs, 0), (layer, 0), (layer, 1))
    )
    last, steps = builder.sub(count, _I64(1)), builder.lshr(words, _I64(2))

    def row(array: Any, index: Any) -> Any:
        start = builder.bitcast(array.data, cgutils.voidptr_t)
        return code.at(start, builder.mul(index, builder.extract_value(array.strides, 0)))

    with cgutils.for_range_slice(builder, _I64(0), count, _I64(form.rows)) as (first, _):
        # A short last block repeats the last row.
        places = [
            code.call("llvm.smin.i64", _I64, builder.add(first, _I64(r)), last) for r in range(form.rows)
        ]
        rows, targets = ([row(array, place) for place in places] for array in (inputs, out))
        with cgutils.for_range(builder, parts) as part:
            output = builder.mul(part.index, _I64(OUTPUT_STEP))
            _block(
                code,
                form,
                rows,
                [code.at(target, output) for target in targets],
                row(layer, part.index),
                steps,
            )


@intrinsic
def _dense(_: Any, inputs: Any, layer: Any, has_dot: Any, out: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        arrays = [context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 1, 3)]
        if not ARM:
            _layer(_Emitter(builder), _USUAL, *arrays)
            return
        with builder.if_else(args[2]) as branches:
            for branch, form in zip(branches, (_ARM_DOT, _USUAL), strict=True):
                with branch:
                    _layer(_Emitter(builder), form, *arrays)

    return types.none(inputs, layer, types.boolean, out), build


@kernel
def dense(inputs: np.ndarray, layer: np.ndarray, has_dot: bool, out: np.ndarray) -> None:
    """out = clip((inputs @ weights + biases) >> shifts, 0, 255), for a layer from `pack`. Pass HAS_DOT."""
    _dense(inputs, layer, has_dot, out)
