"""``tensorsmooth verify [CLAIM ...]``: run the papers' claims as experiments."""

import argparse
import ast
import contextlib
import itertools
import sys
from pathlib import Path
from typing import Any

from tensorsmooth.cli._output import print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "claims",
        nargs="*",
        metavar="CLAIM",
        help="ids, or .py files that declare claims; by default, all ids",
    )
    parser.add_argument("--list", action="store_true", help="list the claims, or describe the named ones")
    parser.add_argument("--quick", action="store_true", help="use fewer trials and smaller sizes")
    parser.add_argument("--seed", type=int, default=0, help="the seed of all draws (default: 0)")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change a size or count, like trials=500 or dimensions=4,8,16; may be repeated",
    )
    parser.add_argument("--workers", type=int, default=1, metavar="N", help="run N claims at a time")
    parser.add_argument("--report", metavar="DIR", help="write report.html and report.json into this folder")


def run(arguments: argparse.Namespace) -> int:
    from tensorsmooth import theorems
    from tensorsmooth._base.checks import as_count
    from tensorsmooth.theorems._catalogue import as_claim, claims_in_file
    from tensorsmooth.theorems._report import prepare_folder
    from tensorsmooth.theorems._verdict import headline

    chosen = []
    for name in dict.fromkeys(arguments.claims or theorems.claims()):
        chosen += claims_in_file(Path(name)) if name.endswith(".py") else [as_claim(name)]
    if arguments.list:
        _list(chosen, arguments)
        return 0
    settings, seed = dict(map(_setting, arguments.set)), as_count(arguments.seed, "--seed", minimum=0)
    workers = min(as_count(arguments.workers, "--workers"), len(chosen))
    if arguments.report is not None:
        prepare_folder(arguments.report)
    stream, counter = sys.stderr if arguments.json else sys.stdout, itertools.count(1)

    def show(verdict: theorems.Verdict) -> None:
        brief = arguments.json or (verdict.passed and not arguments.claims)
        text = f"{verdict.id}: {verdict.status}" if brief else verdict.summary()
        _say(f"[{next(counter):>{len(str(len(chosen)))}}/{len(chosen)}] {text}", stream)

    with _pool(workers) as pool:
        options = {"quick": arguments.quick, "rng": seed, "executor": pool, "on_verdict": show}
        verdicts = theorems.verify_all(chosen, settings=settings, progress=False, **options)
    failed = [verdict for verdict in verdicts if not verdict.passed]
    _say(headline(verdicts), stream)
    for verdict in failed:
        _say(f"{verdict.status}: {verdict.command}", stream)
    if arguments.json:
        print_json([verdict.to_dict() for verdict in verdicts])
    if arguments.report is not None:
        _say(f"report: {theorems.write_report(verdicts, arguments.report)}", stream)
    return 1 if failed else 0


def _say(text: str, stream: Any) -> None:
    """Print at once. A stream that lacks the mathematical signs gets their escapes."""
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def _list(claims: list[Any], arguments: argparse.Namespace) -> None:
    from tensorsmooth.theorems._verdict import describe

    if arguments.json:
        print_json([describe(claim) | {"settings": claim.defaults} for claim in claims])
        return
    width = max(len(claim.id) for claim in claims)
    for claim in claims:
        _say(claim.summary() if arguments.claims else f"{claim.id:<{width}}  {claim.source}", sys.stdout)


def _setting(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name.strip().replace("-", "_"), ast.literal_eval(value.strip())
    except (ValueError, SyntaxError) as error:
        raise ValueError(f"--set is {text!r}; give a name and numbers, like dimensions=4,8,16") from error


def _pool(workers: int) -> Any:
    if workers == 1:
        return contextlib.nullcontext()
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    return ProcessPoolExecutor(workers, get_context("spawn"), initializer=_use_one_thread)


def _use_one_thread() -> None:
    import scipy.linalg  # noqa: F401  (only a BLAS that is loaded can be limited)
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
