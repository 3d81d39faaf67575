import numpy as np

from plateaux.kernels.processes import Process, orbit, write_examples


def test_an_orbit_that_rounds_to_one_does_not_die():
    logistic = Process(lambda r, x: r * x * (1 - x), parameters=1, inputs=1, draw=orbit)
    variables, table = np.array([[4.0], [0], [0.5]]), np.empty((100, 2, 1))
    write_examples((logistic, 1), variables, np.zeros(1, np.uint64), 0, len(table), table)
    assert table[0].ravel().tolist() == [0.5, 1]
    assert table[-20:].std() > 0.1
