"""Short vectors as numba values, lowered to LLVM's portable vector instructions.

The same source becomes AVX-512, AVX2 or NEON. Every operation is exact or rounds as IEEE 754 says,
so only speed depends on the CPU. Nothing here checks bounds.
"""

import operator
import platform
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import lower_builtin, models, register_model, type_callable

from overfly.shared.kernels.jit import intrinsic

_ASKED = getattr(config, "CPU_FEATURES", None)
CPU_FEATURES = codegen.get_host_cpu_features() if _ASKED is None else _ASKED
REGISTER_BYTES = 64 if "+avx512bw" in CPU_FEATURES else 32 if "+avx2" in CPU_FEATURES else 16
ARM = platform.machine().lower() in ("aarch64", "arm64")

# x86's instructions that multiply and add neighbouring bytes, and neighbouring 16-bit lanes.
_X86 = {
    64: ("x86.avx512.pmaddubs.w.512", "x86.avx512.pmaddw.d.512"),
    32: ("x86.avx2.pmadd.ub.sw", "x86.avx2.pmadd.wd"),
}.get(REGISTER_BYTES, ())


class Vector(types.Type):
    """The numba type of `lanes` numbers of one `dtype` that are computed on together."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.is_float = isinstance(dtype, types.Float)
        self.llvm = ir.VectorType(ir.FloatType() if self.is_float else ir.IntType(dtype.bitwidth), lanes)
        super().__init__(f"Vector({dtype}, {lanes})")

    def __reduce__(self) -> Any:
        return Vector, (self.dtype, self.lanes)

    def constant(self, value: int) -> ir.Constant:
        return ir.Constant(self.llvm, [value] * self.lanes)

    def widened(self, lanes: int) -> "Vector":
        return Vector(types.Integer.from_bitwidth(2 * self.dtype.bitwidth, self.dtype.signed), lanes)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _call(builder: Any, name: str, vector: Vector, *args: Any, suffix: str = "") -> Any:
    """One of LLVM's own lane-wise functions."""
    suffix = suffix or f"v{vector.lanes}{'f' if vector.is_float else 'i'}{vector.dtype.bitwidth}"
    shape = ir.FunctionType(vector.llvm, [vector.llvm] * len(args))
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.{suffix}"), args)


def _pick(builder: Any, value: Any, lanes: Sequence[int], other: Any = None) -> Any:
    """These lanes of a vector, or of two end to end."""
    places = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(value, other or value, places)


def joined(builder: Any, vectors: list[Any]) -> Any:
    """The instructions that lay 2, 4, 8 … vectors end to end."""
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [_pick(builder, a, range(2 * a.type.count), b) for a, b in pairs]
    return vectors[0]


def _by_register(builder: Any, name: str, result: Vector, *args: Any) -> Any:
    """A CPU's own instruction, whose results are as long as its arguments, on each register of them."""
    lanes = args[0].type.count
    if result.lanes * result.dtype.bitwidth > 8 * REGISTER_BYTES:
        half = Vector(result.dtype, result.lanes // 2)
        low, high = (
            _by_register(builder, name, half, *(_pick(builder, arg, range(lanes)[part]) for arg in args))
            for part in (slice(lanes // 2), slice(lanes // 2, None))
        )
        return joined(builder, [low, high])
    shape = ir.FunctionType(result.llvm, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}"), args)


def _pair_sums(builder: Any, vector: Vector, value: Any) -> Any:
    result, bits, signed = vector.widened(vector.lanes // 2), vector.dtype.bitwidth, vector.dtype.signed
    if vector.lanes * bits >= 8 * REGISTER_BYTES:
        if ARM:
            shapes = f"v{64 // bits}i{2 * bits}.v{128 // bits}i{bits}"
            return _by_register(
                builder, f"aarch64.neon.{'s' if signed else 'u'}addlp.{shapes}", result, value
            )
        if _X86 and vector.dtype in (types.uint8, types.int16):
            return _by_register(builder, _X86[bits == 16], result, value, vector.constant(1))
    pairs, half = builder.bitcast(value, result.llvm), result.constant(bits)
    shift = builder.ashr if signed else builder.lshr
    return builder.add(shift(builder.shl(pairs, half), half), shift(pairs, half))


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """A scalar in every lane; a vector as it is."""
    if kind == vector:
        return value
    scalar = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(ir.Constant(vector.llvm, ir.Undefined), scalar, ir.IntType(32)(0))
    return _pick(builder, first, [0] * vector.lanes)


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    """Where array[row, column] is. Rows may be padded, but a row's items must be adjacent."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    row, column = (context.cast(builder, args[i], signature.args[i], types.intp) for i in (1, 2))
    offset = builder.mul(row, builder.extract_value(array.strides, 0))
    start = builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [offset])
    item = builder.gep(builder.bitcast(start, array.data.type), [column])
    return builder.bitcast(item, vector.llvm.as_pointer())


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """array[row, column : column + lanes]"""
    vector = Vector(array.dtype, lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return vector(array, row, column, lanes), build


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """array[row, column : column + lanes] = vector"""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[3], _address(context, builder, signature, args, vector), align=1)

    return (types.none(array, row, column, vector), build) if vector.dtype == array.dtype else None


@intrinsic
def load_rows(_: Any, array: Any, row: Any, column: Any, rows: Any, lanes: Any) -> Any:
    """array[row : row + rows, column : column + lanes], end to end. `rows` is a power of two."""
    piece = Vector(array.dtype, lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places = (
            (args[0], builder.add(args[1], args[1].type(i)), args[2]) for i in range(rows.literal_value)
        )
        return joined(
            builder,
            [builder.load(_address(context, builder, signature, at, piece), align=1) for at in places],
        )

    return Vector(array.dtype, rows.literal_value * piece.lanes)(array, row, column, rows, lanes), build


@intrinsic
def store_rows(_: Any, array: Any, row: Any, column: Any, vector: Any, lanes: Any) -> Any:
    """Store each `lanes` of a vector in a row of its own, from array[row, column] down."""
    piece = Vector(array.dtype, lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for down, first in enumerate(range(0, vector.lanes, piece.lanes)):
            place = (args[0], builder.add(args[1], args[1].type(down)), args[2])
            value = _pick(builder, args[3], range(first, first + piece.lanes))
            builder.store(value, _address(context, builder, signature, place, piece), align=1)

    return types.none(array, row, column, vector, lanes), build


@intrinsic
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Ask for array[row, column] to be cached. It is only a hint, so it may lie outside the array."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, word = _address(context, builder, signature, args, Vector(array.dtype, 1)), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(hint, [builder.bitcast(address, cgutils.voidptr_t), word(0), word(2), word(1)])

    return types.none(array, row, column), build


@intrinsic
def fma(_: Any, vector: Any, factor: Any, addend: Any) -> Any:
    """vector × factor + addend, rounded once."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(
            builder, "fma", vector, args[0], _spread(context, builder, args[1], factor, vector), args[2]
        )

    return vector(vector, factor, vector), build


@intrinsic
def cast(_: Any, vector: Any, dtype: Any) -> Any:
    """Integer lanes as another type: extended, cut to the low bits, or converted to float."""
    result = Vector(dtype.dtype, vector.lanes)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if result.is_float:
            return builder.sitofp(args[0], result.llvm)
        if result.dtype.bitwidth <= vector.dtype.bitwidth:
            return builder.trunc(args[0], result.llvm)
        return (builder.sext if vector.dtype.signed else builder.zext)(args[0], result.llvm)

    return result(vector, dtype), build


@intrinsic
def view(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as lanes of another type."""
    result = Vector(dtype.dtype, vector.lanes * vector.dtype.bitwidth // dtype.dtype.bitwidth)
    return result(vector, dtype), lambda context, builder, _, args: builder.bitcast(args[0], result.llvm)


@intrinsic
def every(_: Any, vector: Any, start: Any, step: Any) -> Any:
    """vector[start::step]"""
    lanes = list(range(start.literal_value, vector.lanes, step.literal_value))
    result = Vector(vector.dtype, len(lanes))
    return result(vector, start, step), lambda context, builder, _, args: _pick(builder, args[0], lanes)


@intrinsic
def fold(_: Any, vector: Any) -> Any:
    """vector[0::2] + vector[1::2]"""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        even, odd = (_pick(builder, args[0], range(start, vector.lanes, 2)) for start in (0, 1))
        return (builder.fadd if vector.is_float else builder.add)(even, odd)

    return Vector(vector.dtype, vector.lanes // 2)(vector), build


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    """vector[index]"""
    return vector.dtype(vector, index), lambda context, builder, _, args: builder.extract_element(*args)


@intrinsic
def take(_: Any, vector: Any, places: Any) -> Any:
    """vector[places], of sixteen bytes. LLVM has no portable name for the instruction that does this."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if ARM:
            return _call(builder, "aarch64.neon.tbl1", vector, *args)
        if "+ssse3" in CPU_FEATURES:
            return _call(builder, "x86.ssse3.pshuf.b", vector, *args, suffix="128")
        result = ir.Constant(vector.llvm, ir.Undefined)
        for lane in map(ir.IntType(32), range(vector.lanes)):
            item = builder.extract_element(args[0], builder.extract_element(args[1], lane))
            result = builder.insert_element(result, item, lane)
        return result

    return vector(vector, vector), build


@intrinsic
def pair_sums(_: Any, vector: Any) -> Any:
    """vector[0::2] + vector[1::2], in lanes twice as wide."""
    result = vector.widened(vector.lanes // 2)
    return result(vector), lambda context, builder, _, args: _pair_sums(builder, vector, args[0])


@intrinsic
def pair_products(_: Any, vector: Any, other: Any) -> Any:
    """pair_sums(vector × other), for lanes of int16 whose products fit in them."""
    result = vector.widened(vector.lanes // 2)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if _X86 and 2 * vector.lanes >= REGISTER_BYTES:
            return _by_register(builder, _X86[1], result, *args)
        return _pair_sums(builder, vector, builder.mul(*args))

    return result(vector, vector), build


def _reduction(vector: Vector, operation: str) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = ir.FunctionType(vector.llvm.element, [vector.llvm])
        name = f"llvm.vector.reduce.{operation}.v{vector.lanes}i{vector.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), args)

    return vector.dtype(vector), build


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of a vector's whole numbers."""
    return _reduction(vector, "add")


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The largest of a vector's unsigned numbers."""
    return _reduction(vector, "umax")


@intrinsic
def interleave(_: Any, vector: Any, other: Any) -> Any:
    """vector[0], other[0], vector[1], other[1], and so on."""
    lanes = [lane + side * vector.lanes for lane in range(vector.lanes) for side in (0, 1)]
    result = Vector(vector.dtype, len(lanes))
    return result(vector, vector), lambda context, builder, _, args: _pick(builder, args[0], lanes, args[1])


@intrinsic
def at_most(_: Any, vector: Any, limits: Any) -> Any:
    """A word whose bit i is vector[i] ≤ limits[i], for 64 unsigned lanes."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.icmp_unsigned("<=", *args), ir.IntType(64))

    return types.uint64(vector, vector), build


@intrinsic
def within(_: Any, vector: Any, limits: Any) -> Any:
    """A word whose bit i is |vector[i]| ≤ limits[i]."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        inside = builder.fcmp_ordered("<=", _call(builder, "fabs", vector, args[0]), args[1])
        return builder.zext(builder.bitcast(inside, ir.IntType(vector.lanes)), ir.IntType(64))

    return types.uint64(vector, vector), build


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    """The square root of each lane."""
    return vector(vector), lambda context, builder, _, args: _call(builder, "sqrt", vector, args[0])


@intrinsic
def popcount(_: Any, vector: Any) -> Any:
    """The set bits of each lane, or of a single 64-bit word."""
    if vector == types.uint64:
        return types.int64(vector), lambda context, builder, _, args: builder.ctpop(args[0])
    return vector(vector), lambda context, builder, _, args: _call(builder, "ctpop", vector, args[0])


def _lanewise(emit: Callable[[Any, Vector, Any, Any], Any]) -> Any:
    """A function of a vector and either a vector of the same type or a scalar."""

    def generate(_: Any, vector: Any, other: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(builder, vector, args[0], _spread(context, builder, args[1], other, vector))

        return (vector(vector, other), build) if other == vector or isinstance(other, types.Number) else None

    return intrinsic(generate)


def _extreme(builder: Any, vector: Vector, a: Any, b: Any, name: str) -> Any:
    if vector.is_float:
        return builder.select(builder.fcmp_ordered(">" if name == "max" else "<", a, b), a, b)
    return _call(builder, ("s" if vector.dtype.signed else "u") + name, vector, a, b)


def _average(builder: Any, vector: Vector, a: Any, b: Any) -> Any:
    wide = vector.widened(vector.lanes)
    total = builder.add(builder.add(builder.zext(a, wide.llvm), builder.zext(b, wide.llvm)), wide.constant(1))
    return builder.trunc(builder.lshr(total, wide.constant(1)), vector.llvm)


def _gap(builder: Any, vector: Vector, a: Any, b: Any) -> Any:
    return builder.sub(_extreme(builder, vector, a, b, "max"), _extreme(builder, vector, a, b, "min"))


maximum = _lanewise(lambda builder, vector, a, b: _extreme(builder, vector, a, b, "max"))
minimum = _lanewise(lambda builder, vector, a, b: _extreme(builder, vector, a, b, "min"))
# For unsigned lanes:
average = _lanewise(_average)  # (a + b + 1) // 2
gap = _lanewise(_gap)  # |a − b|
excess = _lanewise(lambda builder, vector, a, b: _call(builder, "usub.sat", vector, a, b))  # max(a − b, 0)
add_capped = _lanewise(lambda builder, vector, a, b: _call(builder, "uadd.sat", vector, a, b))


def _operator(symbol: Any, unsigned: str, signed: str, floating: str) -> None:
    """Typed and lowered in place, which compiles far sooner than an overload for each use."""

    @type_callable(symbol)
    def _(context: Any) -> Any:
        return lambda a, b: a if isinstance(a, Vector) and (b == a or isinstance(b, types.Number)) else None

    @lower_builtin(symbol, Vector, Vector)
    @lower_builtin(symbol, Vector, types.Number)
    def _(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, other = signature.args
        name = floating if vector.is_float else signed if vector.dtype.signed else unsigned
        return getattr(builder, name)(args[0], _spread(context, builder, args[1], other, vector))


_operator(operator.add, "add", "add", "fadd")
_operator(operator.sub, "sub", "sub", "fsub")
_operator(operator.mul, "mul", "mul", "fmul")
_operator(operator.truediv, "udiv", "sdiv", "fdiv")
_operator(operator.rshift, "lshr", "ashr", "")
_operator(operator.lshift, "shl", "shl", "")
_operator(operator.and_, "and_", "and_", "")
_operator(operator.or_, "or_", "or_", "")
_operator(operator.xor, "xor", "xor", "")
