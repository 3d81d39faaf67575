"""How sure a result is: estimates, intervals and tests over seeds.

Each public function has a module here, which checks its arguments and labels its results. The
methods lie in four folders, and work on plain arrays with one independent problem in each row.

==============================  ==============  ==================================================
Module                          Methods in      Methods
==============================  ==============  ==================================================
`survival`                      `one_sample`    Kaplan–Meier with beta-product limits
`estimation`                    `one_sample`    Student's t, order statistics, the bootstrap
`comparison`, `contenders`      `two_sample`    Gehan–Wilcoxon, Welch, Fisher, a cure model
`regression`                    `aft`           Accelerated failure time, sandwich variances
`scaling`, `precursors`         `ranks`         Rank regression, Harrell's concordance
`planning`                                      Sample sizes, from the intervals of a pilot
==============================  ==============  ==================================================

Read `results` and `sample` first, which lead from labelled data to rows and back, and then
`survival`, the simplest use of them. `interval_censoring` handles the gaps between records, and
`multiple_comparisons` has Holm's adjustment and the tests of all levels at once.
"""
