"""Printing a command's result as strict JSON."""

import json
import math
from typing import Any


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(payload: Any) -> None:
    """Print arrays as lists, and NaN and infinities, which JSON lacks, as null."""
    print(json.dumps(_plain(payload), indent=2, allow_nan=False))
