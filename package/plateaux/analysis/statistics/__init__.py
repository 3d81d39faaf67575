"""How sure a result is: estimates, intervals and tests over seeds."""
