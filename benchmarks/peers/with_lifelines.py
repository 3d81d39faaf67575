"""Fit a table of runs with lifelines, which needs an environment of its own."""

import json
import sys
import time

import pandas as pd
from lifelines import LogNormalAFTFitter


def main(table: str, formula: str) -> None:
    runs, seconds = pd.read_csv(table), []
    for _ in range(3):
        start = time.process_time()
        fit = LogNormalAFTFitter().fit_interval_censoring(runs, "lower", "upper", formula=formula)
        seconds.append(time.process_time() - start)
    print(json.dumps({"seconds": min(seconds), "coefficients": fit.params_["mu_"].to_dict()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
