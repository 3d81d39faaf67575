"""Log-normal regression of censored times. Start at `lognormal`, which fits it.

`model_choice` extends the model where censored runs call for that. `sandwich` and `coefficients`
give its limits, and `lack_of_fit` and `forms` check it.
"""
