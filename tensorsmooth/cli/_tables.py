"""The options that settle how a text table is read."""

import argparse
from typing import Any

TABLE_FLAGS = {name: f"--{name}" for name in ("columns", "header", "decimal", "thousands")}


def add_table_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--header", type=int, metavar="LINE", help="the line with a table's column names, or 0 for none")
    add("--decimal", metavar="MARK", help="a table's decimal mark: . or ,")
    add("--thousands", metavar="MARK", help="a table's mark between thousands")


def table_arguments(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in TABLE_FLAGS}
