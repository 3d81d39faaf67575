"""A plain NumPy network that shares no code with the kernels. It works on complex weights too."""

import itertools
from dataclasses import dataclass

import numpy as np

FUNCTIONS = {
    "tanh": (np.tanh, lambda a: 1 - a * a),
    "logistic": (lambda x: 1 / (1 + np.exp(-x)), lambda a: a * (1 - a)),
    "linear": (lambda x: x, np.ones_like),
}


@dataclass
class Twin:
    sizes: tuple
    activation: str = "tanh"
    output: str = "linear"
    bias: str = "shared"
    output_bias: bool = False

    def layers(self, w):
        """Yield (matrix, bias, activation) as views of `w`."""
        at = 0
        for number, (inputs, units) in enumerate(itertools.pairwise(self.sizes), start=2):
            last = number == len(self.sizes)
            biases = (units if self.bias == "unit" else 1) * (self.output_bias or not last)
            matrix = w[at : at + units * inputs].reshape(units, inputs)
            at += matrix.size + biases
            yield matrix, w[at - biases : at], FUNCTIONS[self.output if last else self.activation]
        assert at == len(w)

    def activity(self, w, x):
        activity = [x]
        for matrix, bias, (function, _) in self.layers(w):
            activity.append(function(activity[-1] @ matrix.T + (bias if len(bias) else 0)))
        return activity

    def loss(self, w, x, y):
        return 0.5 * ((self.activity(w, x)[-1] - y) ** 2).sum() / len(x)

    def gradient(self, w, x, y):
        """Of the mean loss over the rows of `x` and `y`."""
        activity, parts = self.activity(w, x), []
        error = activity[-1] - y
        for number, (matrix, bias, (_, slope)) in reversed(list(enumerate(self.layers(w)))):
            delta = error * slope(activity[number + 1])
            summed = delta.sum(axis=0)
            bias_part = summed if len(bias) == len(summed) else np.full(len(bias), summed.sum())
            parts[:0] = [(delta.T @ activity[number]).ravel(), bias_part]
            error = delta @ matrix
        return np.concatenate(parts) / len(x)

    def hessian(self, w, x, y):
        """By complex steps, which are exact to rounding."""
        return np.array([self.gradient(w + 1e-30j * e, x, y).imag * 1e30 for e in np.eye(len(w))])

    def descend(self, w, batches, rate, momentum=0.0, decay=0.0):
        """Return the weights before and after each (x, y) batch, and the loss before each."""
        path, losses, step = [w], [], 0
        for x, y in batches:
            losses.append(self.loss(path[-1], x, y))
            step = momentum * step - rate * len(x) * (
                self.gradient(path[-1], x, y) + decay * path[-1]
            )
            path.append(path[-1] + step)
        return np.array(path), np.array(losses)


def count_parameters(sizes, bias, output_bias):
    matrices = sum(a * b for a, b in itertools.pairwise(sizes))
    biased = sizes[1:] if output_bias else sizes[1:-1]
    return matrices + (sum(biased) if bias == "unit" else len(biased))
