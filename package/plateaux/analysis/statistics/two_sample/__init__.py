"""One level against a baseline. Start at `questions`, which asks how often and how fast.

`shares` answers the first. `waiting` says which runs count in the second, and `shifts` answers it
`wilcoxon` or `welch`; both of those take their variances from `contrasts`.

Arrays are (row, cell, arm, seed). A row is one comparison, arm 0 its level and arm 1 its baseline.
"""
