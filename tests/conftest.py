import matplotlib
from hypothesis import HealthCheck, settings

matplotlib.use("Agg")

UNHURRIED = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow]}
# `make test` draws the same few examples each time; `make explore` draws many, from fresh seeds.
settings.register_profile("quick", max_examples=25, derandomize=True, database=None, **UNHURRIED)
settings.register_profile(
    "explore", max_examples=300, derandomize=False, print_blob=True, **UNHURRIED
)
settings.load_profile("quick")
