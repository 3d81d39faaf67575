"""Rank methods for censored times, which assume no shape for their distribution.

Start at `gehan`, which scores each run against the others. `inversion` turns a test of those scores
into an estimate and an interval, and `rank_regression` does so for a slope. `concordance` ranks the
times against another measure.
"""
