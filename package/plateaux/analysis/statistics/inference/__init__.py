"""The working parts of the statistics, on plain arrays with one cell in each row.

`sample` and `results` lead from labelled data to rows and back. `limits`, `means` and `bootstrap`
are for any values; `kaplan_meier`, `gehan` and their users for times with censoring. `two_arms`
does the work of `compare`, and `regression` that of `regress`.
"""
