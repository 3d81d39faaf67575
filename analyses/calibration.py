"""Do the intervals cover, are they narrow enough to use, and do the tests keep their level?

Simulates studies whose truth is known, and writes reports/calibration.md.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from coverage_study import verdicts
from coverage_study.design import cells, measure
from coverage_study.page import markdown
from coverage_study.scoring import excess

REPORT = Path(__file__).parents[1] / "reports" / "calibration.md"


def timed_verdicts(effort: float) -> tuple[str, float]:
    start = time.process_time()
    return verdicts.section(effort), time.process_time() - start


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--effort", type=float, default=1, help="a factor on the repetitions")
    parser.add_argument("--csv", type=Path, help="where to save every cell")
    options = parser.parse_args(arguments)
    with ProcessPoolExecutor() as pool:
        section = pool.submit(timed_verdicts, options.effort)
        jobs = [pool.submit(measure, *job, options.effort) for job in cells()]
        found = [row for job in jobs for row in job.result()]
    on_verdicts, seconds = section.result()
    rows = pd.DataFrame([row | {"excess": excess(row)} for row in found])
    if options.csv:
        rows.to_csv(options.csv, index=False)
    text = markdown(rows, options.effort, rows["seconds"].sum() + seconds, on_verdicts)
    REPORT.write_text(text, encoding="utf-8")
    print(f"Wrote {REPORT}")


if __name__ == "__main__":
    main()
