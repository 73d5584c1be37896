"""Time tensorsmooth beside its peers.

With no rows named, run every row that has no kept result for the present code, and write the page of
benchmarks. With rows named, print their table.
"""

import argparse
from pathlib import Path

from benchmarks import results
from benchmarks.harness import ROOT, Options


def parse(rows: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", help=f"rows, or a family's letter: {' '.join(rows)}")
    add("--seeds", type=int, help="seeds per success rate (default: as the target names)")
    add("--first-seed", type=int, default=Options.first_seed)
    add("--peer-seeds", type=int, default=Options.peer_seeds, help="seeds on which each peer is timed")
    add("--peer-seconds", type=float, default=Options.peer_seconds, help="a peer's time cap on one seed")
    add("--tensorlab", type=Path, default=ROOT / ".venv" / "tensorlab", help="pyTensorlab's environment")
    add("--results", type=Path, default=ROOT / ".benchmarks" / "results.json", help="where rows are kept")
    add("--docs", type=Path, default=ROOT / "docs", help="where the page and its figure are written")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--save", action="store_true", help="run the named rows, or all, anew; keep them; write the page")
    mode("--page-only", action="store_true", help="write the page from the kept rows, and run nothing")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - {*rows, *map(results.family, rows)}:
        parser.error(f"unknown rows {sorted(unknown)}; choose from {' '.join(rows)}")
    if (
        min(arguments.peer_seeds, arguments.peer_seconds, 1 if arguments.seeds is None else arguments.seeds)
        <= 0
    ):
        parser.error("--seeds, --peer-seeds and --peer-seconds must be positive")
    if arguments.page_only and not arguments.results.exists():
        parser.error(f"--page-only needs the results of a run, but {arguments.results} does not exist")
    return arguments


def read_options(arguments: argparse.Namespace) -> Options:
    python = str(arguments.tensorlab.absolute() / "bin" / "python")
    if not results.tensorlab_version(python):
        print(f"pyTensorlab is not installed in {arguments.tensorlab}, so it is not timed.\n")
        python = None
    return Options(
        arguments.seeds, arguments.first_seed, arguments.peer_seeds, arguments.peer_seconds, python
    )


def main() -> int:
    rows = results.load_rows()
    arguments = parse(rows)
    keeps = arguments.save or arguments.page_only or not arguments.rows
    records = results.load(arguments.results) if keeps else {}
    if not arguments.page_only:
        options = read_options(arguments)
        setup = results.describe_setup(options)
        if arguments.rows:
            rows = [name for name in rows if {name, results.family(name)} & set(arguments.rows)]
        elif not arguments.save:
            rows = [name for name in rows if not results.is_current(records.get(name), setup)]
        print(results.table_head(), flush=True)
        for name, record in results.run_rows(rows, options, setup):
            records[name] = record
            if keeps:
                results.save(arguments.results, records)
            for cells in record.cells():
                print(results.table_line([name, *cells]), flush=True)
    if keeps:
        from benchmarks import page

        print(f"\nWrote {page.write(records, arguments.docs)}")
    return int(any(record.has_failed for record in records.values()))


if __name__ == "__main__":
    raise SystemExit(main())
