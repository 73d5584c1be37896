"""Run chosen rows beside their peers, and print a Markdown table."""

import argparse
import importlib
from pathlib import Path

from benchmarks.harness import HEADER, ROWS, Options


def main() -> int:
    for path in sorted(Path(__file__).parent.glob("rows_*.py")):
        importlib.import_module(f"benchmarks.{path.stem}")
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "rows", nargs="*", help=f"rows, or a family's letter (default: all): {' '.join(ROWS)}"
    )
    parser.add_argument("--seeds", type=int, help="seeds per success rate (default: as the target names)")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--peer-seeds", type=int, default=3, help="seeds on which each peer is timed")
    parser.add_argument("--peer-seconds", type=float, default=60, help="time cap of one peer run")
    arguments = parser.parse_args()

    families = {name: name.rstrip("0123456789") for name in ROWS}
    if unknown := set(arguments.rows) - set(ROWS) - set(families.values()):
        parser.error(f"unknown rows {sorted(unknown)}; choose from {' '.join(ROWS)}")
    chosen = [name for name in ROWS if not arguments.rows or {name, families[name]} & set(arguments.rows)]
    options = Options(arguments.seeds, arguments.first_seed, arguments.peer_seeds, arguments.peer_seconds)

    print("| " + " | ".join(HEADER) + " |\n" + "|---" * len(HEADER) + "|")
    all_met = True
    for name in chosen:
        for measurement in ROWS[name](options):
            print("| " + " | ".join([name, *measurement.cells()]) + " |", flush=True)
            all_met &= measurement.met
    return 0 if all_met else 1


if __name__ == "__main__":
    raise SystemExit(main())
