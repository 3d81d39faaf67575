"""Training of one run on batches of any size, with any loss, optimizer and precision.

The run's `work` array, in its own precision, holds four numbers for each weight (the weight, its
gradient and the optimizer's two moments), then the signals, then the examples that it generates.
"""

import contextlib
import functools
import operator
from typing import Any, NamedTuple

from plateaux.kernels.architecture import Block
from plateaux.kernels.compiler import traced
from plateaux.kernels.generators import Generator
from plateaux.kernels.minibatches import CHUNK, Chunk, Model, chunks, convert
from plateaux.kernels.optimizers import OPTIMIZERS, Optimizer
from plateaux.kernels.state import StateLayout, Stretch
from plateaux.kernels.tracing import Cell, Memory, Value, each, loop, when


class MatrixKernel(NamedTuple):
    """What `train` is compiled for."""

    layout: StateLayout
    model: Model
    chunk: int  # the batch size, up to `CHUNK`
    optimizer: str
    trained: tuple[int, ...]  # the layers that are not frozen
    on_sphere: bool  # whether the weights of each unit of the first layer keep length 1
    generator: Generator | None  # where examples do not come from a table
    running_scores: bool  # whether to tally the loss and accuracy of the batches

    @property
    def work_slots(self) -> int:
        weights, examples = self.layout.architecture.n_slots, CHUNK * self.model.table.row_length
        return 4 * weights + self.model.signal_slots + examples


@traced
def train(
    kernel: MatrixKernel,
    state: Memory,
    work: Memory,
    controls: Memory,
    table: Memory,
    key: Value,
    batch_size: Value,
    advance: Value,
    *stretch_fields: Any,
) -> None:
    """Take the steps of a `Stretch`.

    Its k-th step sees `batch_size` rows of `table`, from row ``k·advance`` on. With a generator,
    `table` is what that draws from, and `key` names its stream.
    """
    run, stretch = _Run(kernel, state, work, controls), Stretch(*stretch_fields)
    convert(state, work, kernel.layout.architecture.n_slots, kernel.model.table.packing)
    for step in stretch.steps(kernel.layout, state, run.copy_weights_to_state):
        for first in chunks(batch_size, kernel.chunk) if kernel.chunk == CHUNK else [0]:
            if kernel.generator is None:
                row = (step - stretch.start) * advance + first
                examples = table.after(row * kernel.model.table.row_length)
            else:
                examples = run.generate(table, key, step * batch_size + first)
            run.add_gradient(examples, batch_size - first, batch_size)
        run.update()


class _Run:
    """The instructions that train one run."""

    def __init__(self, kernel: MatrixKernel, state: Memory, work: Memory, controls: Memory) -> None:
        self.kernel, self.state, self.controls = kernel, state, controls
        self.packing, self.slots = kernel.model.table.packing, kernel.layout.architecture.n_slots
        self.weights, self.gradient, first, second, self.signals = (
            work.after(i * self.slots) for i in range(5)
        )
        self.moments = first, second
        self.examples = self.signals.after(kernel.model.signal_slots)

    def generate(self, source: Memory, key: Value, example: Value) -> Memory:
        """Return the examples from number `example` on.

        Small batches are drawn several at once, and wait in `work` for their turn.
        """
        kernel, table = self.kernel, self.kernel.model.table
        assert kernel.generator is not None
        rows = CHUNK - CHUNK % kernel.chunk
        skipped = example % rows if kernel.chunk < rows else example.like(0)
        with when(skipped < 1):
            kernel.generator.fill(
                source, key, example - skipped, *table.matrices(self.examples, rows)
            )
        return self.examples.after(skipped * table.row_length)

    def add_gradient(self, examples: Memory, count: Value, batch_size: Value) -> None:
        """Add the share that the first `count` examples of a chunk have in the batch's mean."""
        kernel, size = self.kernel, batch_size.to(self.packing.dtype)
        if kernel.chunk < CHUNK:  # As constants, these cost the smallest batches nothing.
            count, size = count.like(kernel.chunk), size.like(kernel.chunk)
        chunk = Chunk(kernel.model, self.weights, self.signals, examples, kernel.chunk)
        chunk.forward(with_slopes=True)
        loss, right = chunk.score(count, 1 / size)
        if kernel.running_scores:
            self._tally(kernel.layout.loss_slot, loss)
            self._tally(kernel.layout.correct_slot, right)
        # A hinge loss of 0 has no slope, and late in training that is the rule.
        is_hinge = kernel.model.loss == "hinge"
        with when(loss > 0) if is_hinge else contextlib.nullcontext():
            chunk.backward(self.gradient, kernel.trained)

    def update(self) -> None:
        """Take the optimizer's step, tally its length, and leave the gradient at zero."""
        kernel, layout = self.kernel, self.kernel.layout
        optimizer = OPTIMIZERS[kernel.optimizer](self.packing, self.controls, self.moments)
        changes = []
        for number, block in enumerate(layout.architecture.blocks):
            if block.layer not in kernel.trained:
                changes.append(self.packing.constant(0))
            elif kernel.on_sphere and number == 0:
                changes.append(self._step_on_sphere(block, optimizer))
            else:
                changes.append(self._step(block, optimizer))
        for group, blocks in enumerate(layout.groups):
            squared = functools.reduce(operator.add, (changes[block] for block in blocks))
            self._tally(layout.path_slots(group).recent, self.packing.total(squared).first.sqrt())

    def copy_weights_to_state(self) -> None:
        convert(self.weights, self.state, self.slots, self.kernel.layout.packing)

    def _step(self, block: Block, optimizer: Optimizer) -> Value:
        """Return a pack that sums to the step's squared length."""
        packing, squared = self.packing, Cell(self.packing.constant(0))
        for i in loop(block.packs.start, block.packs.stop):
            old = packing.pack(self.weights, i)
            new = old + optimizer.step(i, old, packing.pack(self.gradient, i))
            squared.value = self._replace(i, new, squared.value)
        return squared.value

    def _step_on_sphere(self, block: Block, optimizer: Optimizer) -> Value:
        """Step each unit's w along the tangent gradient ``g − (w·g)·w``, then normalise it."""
        packing, squared = self.packing, Cell(self.packing.constant(0))
        packs = packing.packs(block.line_slots)
        for unit in each(block.units, unrolled=block.units == 1):
            first, end = unit * packs, (unit + 1) * packs
            radial, length = Cell(packing.constant(0)), Cell(packing.constant(0))
            for i in loop(first, end):
                old = packing.pack(self.weights, i)
                radial.value = old.fma(packing.pack(self.gradient, i), radial.value)
            inward = -packing.total(radial.value)
            for i in loop(first, end):  # The gradient's place holds the weights after the step.
                old = packing.pack(self.weights, i)
                new = old + optimizer.step(i, old, inward.fma(old, packing.pack(self.gradient, i)))
                packing.set_pack(self.gradient, i, new)
                length.value = new.fma(new, length.value)
            shrink = 1 / packing.total(length.value).sqrt()
            for i in loop(first, end):
                new = packing.pack(self.gradient, i) * shrink
                squared.value = self._replace(i, new, squared.value)
        return squared.value

    def _replace(self, index: Value, new: Value, squared: Value) -> Value:
        """Set a pack of weights, and add to `squared` how far they moved after rounding."""
        change = new - self.packing.pack(self.weights, index)
        self.packing.set_pack(self.weights, index, new)
        self.packing.set_pack(self.gradient, index, self.packing.constant(0))
        return squared + change * change  # An addition is done sooner than an fma.

    def _tally(self, slot: int, number: Value) -> None:
        self.state.store(slot, self.state[slot] + number.to("float64"))
