"""Set hsym against generated models. The exit status is 1 on a fault, or if under 90% of the claims were checked."""

import argparse
import json
import os
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from tests.generated.cases import Case
from tests.generated.public_api import PACKAGE_DIRECTORY
from tests.generated.reference import Reference
from tests.generated.runner import DEFAULT_TIMEOUT, run_case
from tests.generated.specs import draw_spec
from tests.generated.summary import format_summary, list_failures


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.generated", description=__doc__)
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="the number of seeds")
    parser.add_argument("--seeds", type=lambda text: list(map(int, text.split(","))), help="rerun these, as in 3,17")
    parser.add_argument("--show", type=int, metavar="SEED", help="print a model, its data and its open claims")
    parser.add_argument("--jobs", type=int, default=1, help="the number of worker processes")
    parser.add_argument("--timeout", type=float, default=DEFAULT_TIMEOUT, help="CPU seconds for each case")
    parser.add_argument("--output", type=Path, help="append a JSON line for each case, and skip the seeds it holds")
    return parser.parse_args()


def show_case(seed, timeout):
    case = Case(draw_spec(seed))
    print(case.spec, case.text, f"data = {case.build_table()}", sep="\n\n")
    print(f"at = {Reference(case).parameters | case.known_values}\n")
    for claim in run_case(seed, timeout)["claims"]:
        print(f"{claim['name']}: {claim['outcome']}. {claim['detail']}")


def read_records(path):
    """Return the last record of each seed in the file at `path`."""
    if path is None or not path.exists():
        return {}
    return {record["seed"]: record for record in map(json.loads, path.read_text(encoding="utf-8").splitlines())}


def main():
    arguments = parse_arguments()
    if arguments.show is not None:
        show_case(arguments.show, arguments.timeout)
        return 0
    records = read_records(arguments.output)
    seeds = arguments.seeds or range(arguments.start, arguments.start + arguments.count)
    pending = arguments.seeds or [seed for seed in seeds if seed not in records]
    print(f"Running {len(pending)} cases against {PACKAGE_DIRECTORY}", flush=True)
    with (
        ProcessPoolExecutor(arguments.jobs) as pool,
        open(arguments.output or os.devnull, "a", encoding="utf-8") as file,
    ):
        futures = {pool.submit(run_case, seed, arguments.timeout): seed for seed in pending}
        for future in as_completed(futures):
            if error := future.exception():
                error.add_note(f"The generator failed on seed {futures[future]}, which has no record.")
                traceback.print_exception(error)
                continue
            records[futures[future]] = future.result()
            print(json.dumps(future.result()), file=file, flush=True)
    selected = [records[seed] for seed in seeds if seed in records]
    print(format_summary(selected))
    return int(bool(list_failures(selected)) or len(selected) < len(seeds))


if __name__ == "__main__":
    sys.exit(main())
