"""Geometry of a path through weight space, for simulated runs and users' trajectories alike."""

from plateaux.kernels.compiler import traced
from plateaux.kernels.packing import Packing
from plateaux.kernels.tracing import Cell, Index, Memory, Value, loop

Points = tuple[Memory, Memory]


def cosine(packing: Packing, packs: Index, step: Points, drift: Points) -> Value:
    """Return the cosine between two displacements; NaN if either has no length."""
    product, step_squared, drift_squared = (Cell(packing.constant(0)) for _ in range(3))
    for i in loop(0, packs):
        a, b = (packing.pack(end, i) - packing.pack(start, i) for start, end in (step, drift))
        product.value = a.fma(b, product.value)
        step_squared.value = a.fma(a, step_squared.value)
        drift_squared.value = b.fma(b, drift_squared.value)
    lengths = packing.total(step_squared.value) * packing.total(drift_squared.value)
    return packing.total(product.value) / lengths.sqrt()


def centred_step(end: Value, window: Value) -> tuple[Value, Value, Value, Value]:
    """Return the times that bound the central step of a window, then those of the window."""
    centre = end - window + (window >> 1)
    return centre, centre + 1, end - window, end


@traced
def cosines(
    packing: Packing, points: Memory, packs: Value, count: Value, window: Value, out: Memory
) -> None:
    """Write the direction cosine of each full window of `count` points at the window's end."""
    for end in loop(window, count):
        a, b, c, d = (points.after(i * packs * packing.width) for i in centred_step(end, window))
        packing.set_number(out, end, cosine(packing, packs, (a, b), (c, d)))


@traced
def norms(
    packing: Packing,
    points: Memory,
    stride: Value,
    first_pack: Value,
    end_pack: Value,
    places: Memory,
    count: Value,
    out: Memory,
) -> None:
    """Write the length of each of the `count` points at `places`, over a range of its packs."""
    for number in loop(0, count):
        point, squared = points.after(places[number] * stride), Cell(packing.constant(0))
        for i in loop(first_pack, end_pack):
            squared.value = packing.pack(point, i).fma(packing.pack(point, i), squared.value)
        packing.set_number(out, number, packing.total(squared.value).sqrt())


@traced
def distances(
    packing: Packing,
    points: Memory,
    stride: Value,
    mask: Memory,
    packs: Value,
    pairs: Memory,
    count: Value,
    out: Memory,
) -> None:
    """Write the distance between each of `count` pairs of points, over the slots in `mask`."""
    for pair in loop(0, count):
        start, end = (points.after(pairs[2 * pair + side] * stride) for side in (0, 1))
        squared = Cell(packing.constant(0))
        for i in loop(0, packs):
            difference = (packing.pack(end, i) - packing.pack(start, i)) * packing.pack(mask, i)
            squared.value = difference.fma(difference, squared.value)
        packing.set_number(out, pair, packing.total(squared.value).sqrt())
