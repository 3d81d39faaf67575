"""The accelerated failure time model with log-normal errors: log time = xβ + σε.

1. `formulas` makes the design matrix, with a row x for each condition.
2. `likelihood` says what each run adds, and `lognormal` maximises the sum.
3. `model_choice` adds unequal spreads, or runs that never learn, where censored runs call for that.
4. `sandwich` gives variances, and `coefficients` the intervals and tests.
5. `lack_of_fit` tests the formula, and `functional_form` says what the times do instead.

Arrays are (cell, condition, seed). Each cell is a fit of its own, and all share the design.
"""
