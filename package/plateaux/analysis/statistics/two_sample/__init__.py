"""One level against a baseline: do more of its runs learn, and do they learn sooner?

In the order of the work:

1. `levels` lays the runs out in pairs of *arms*, a level and its baseline.
2. `selection` says which runs count in which question, with the help of a `cure` model.
3. `fisher` compares the shares that learn.
4. `speedup` compares the times. It has the table of which method is used when: `wilcoxon` (with
   `permutation`), `welch` or `coarse_grid`. All three take their variances from `contrast`.
5. `verdicts` joins the two tests.

Arrays are (row, cell, arm, seed). A row is one comparison, arm 0 its level and arm 1 its baseline.
Runs are compared only within a cell, such as a task, and the cells of a row share one answer.
"""
