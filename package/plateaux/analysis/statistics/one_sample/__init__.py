"""Estimates and confidence intervals from one sample of runs. Arrays are (row, seed).

For any values: `binomial`, `order_statistics`, `means` and `bootstrap`. For censored times:
`kaplan_meier`, which builds on `order_statistics`, and `delays`, which builds on that.
"""
