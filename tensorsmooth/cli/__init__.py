"""The ``tensorsmooth`` command. Each subcommand is a module with ``add_arguments`` and ``run``."""

from tensorsmooth.cli._main import main

__all__ = ["main"]
