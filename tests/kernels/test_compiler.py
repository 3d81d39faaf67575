import os
import platform
import subprocess
import sys
from functools import partial

import llvmlite.binding as llvm
import numpy as np
import pytest

from plateaux.kernels.architecture import Architecture
from plateaux.kernels.compiler import trace, traced
from plateaux.kernels.lane_training import LaneKernel, train
from plateaux.kernels.state import StateLayout

PROGRAM = """
import hashlib, plateaux as plx
runs = plx.simulate(seeds=17, steps=3000, r=2, hidden_size=[3, 25], record="direction_cosine")
arrays = list(runs.values())
for problem in ("SoftCommittee", "ModularAddition"):
    arrays.append(plx.simulate_problem(problem, 1, 50, hidden_size=40)["final_weights"])
print("digest", hashlib.sha256(b"".join(one.values.tobytes() for one in arrays)).hexdigest())
"""


DIGEST = "cb3ac3f8dcb12d2c4e7497b18515116bdf9710417c5f8b9d6202e822406f086f"


def run(cache, before="", **environment):
    environment = (
        os.environ | {"NUMBA_CACHE_DIR": str(cache), "NUMBA_DEBUG_CACHE": "1"} | environment
    )
    command = [sys.executable, "-c", before + PROGRAM]
    return subprocess.run(
        command, env=environment, check=True, capture_output=True, text=True
    ).stdout


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    return cache, run(cache)


def test_a_second_process_compiles_nothing(first_run):
    cache, first = first_run
    second = run(cache)
    assert "data saved" in first
    assert "data loaded" in second
    assert "saved" not in second


def test_runs_keep_their_bits_from_release_to_release(first_run):
    """Checkpoints are resumed and stored runs remade, so not even the order of a sum may change."""
    assert first_run[1].split()[-1] == DIGEST


def test_an_activation_edited_elsewhere_is_compiled_anew(first_run):
    cache, first = first_run
    edit = (
        "from plateaux.kernels.activations import ACTIVATIONS as A\n"
        "A['tanh'] = A['tanh']._replace(slope=lambda x, a: a.like(0.5))\n"
    )
    assert run(cache, edit).split()[-1] != first.split()[-1]


@pytest.mark.parametrize("formula", [lambda x: max(x, x.like(0)), lambda x: x if x == 0 else -x])
def test_a_branch_on_a_traced_value_is_refused(formula):
    kernel = traced(lambda width, values: values.store(0, formula(values.load(0, width))))
    with pytest.raises(TypeError, match="no truth until the kernel runs"):
        kernel(4, np.ones(4))


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86")
def test_results_are_the_same_bits_with_avx2_only(first_run):
    cache, native = first_run
    narrow = run(cache, NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="+avx2,+fma")
    assert "data saved" in narrow
    assert narrow.split()[-1] == native.split()[-1]


@pytest.mark.parametrize("size", [3, 32])
def test_the_trainer_compiles_to_arm_vector_code(size):
    architecture = Architecture((1, size, size, 1), ("tanh", "tanh", "linear"), ("unit",) * 3)
    layout = StateLayout(architecture, architecture.packing, ((0,),), cosines=True)
    trainer = LaneKernel(layout, "online", shared_table=False, has_velocity=False)
    kinds = {"d": np.zeros(1), "w": np.zeros(1, int), "i": 0}
    module = trace(partial(train.__wrapped__, trainer), [kinds[code] for code in "ddddiwiiwiddi"])

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        machine = llvm.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine()
    except RuntimeError:
        pytest.skip("this llvmlite has no Arm back end")
    assembly = machine.emit_assembly(llvm.parse_assembly(str(module)))
    assert "fmla\tv" in assembly
    assert "\tbl\t" not in assembly  # no library calls
