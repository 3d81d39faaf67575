"""The working parts of the statistics, on plain arrays with one cell in each row.

`sample` and `results` lead from labelled data to rows and back. `kaplan_meier` and the users of
`gehan` are for times with censoring; `limits`, `means` and `bootstrap` for any values. A
regression is fitted by `lognormal` and `model_choice`, gets its limits from `sandwich` and
`coefficients`, and is checked by `lack_of_fit` and `forms`.
"""
