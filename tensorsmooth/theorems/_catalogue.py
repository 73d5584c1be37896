"""The claims of the two papers, by family."""

import difflib
import functools
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from tensorsmooth.theorems._claim import Claim

_FAMILIES = {
    "recovery": "Lecture: Jennrich's algorithm and flattening",
    "moments": "Lecture: moments of mixtures",
    "independence": "Lecture: smoothing makes products independent",
    "distances": "Lecture: from σ_min to distances",
    "projections": "Lecture: anti-concentration and echelon bases",
    "programs": "Blum and Dunagan: from a linear program to a cone",
    "perceptron": "Blum and Dunagan: the perceptron",
    "geometry": "Blum and Dunagan: convex geometry",
    "tails": "Blum and Dunagan: Gaussian tails",
    "margins": "Blum and Dunagan: margins",
    "complexity": "Blum and Dunagan: smoothed complexity",
}


@functools.cache
def families() -> dict[str, list[Claim]]:
    """Each family's title, with its claims in the order of their declaration."""
    modules = {
        title: importlib.import_module(f"tensorsmooth.theorems._families.{name}")
        for name, title in _FAMILIES.items()
    }
    return {title: _declared_in(module) for title, module in modules.items()}


def _declared_in(module: ModuleType) -> list[Claim]:
    return [member for member in vars(module).values() if isinstance(member, Claim)]


def claims_in_file(path: Path) -> list[Claim]:
    """The claims of a user's Python file. It is imported by name, so that worker processes find them too."""
    if not path.is_file():
        raise FileNotFoundError(f"{path} does not exist; check the name")
    sys.path.append(str(path.resolve().parent))
    spec = None if "." in path.stem else importlib.util.find_spec(path.stem)
    if spec is None or not spec.has_location or not path.samefile(spec.origin or ""):
        raise ValueError(f"Python cannot import {path} as {path.stem!r}; give the file another name")
    try:
        found = _declared_in(importlib.import_module(path.stem))
    except Exception as error:
        raise ValueError(f"{path} fails to run ({type(error).__name__}: {error}); correct it") from error
    if not found:
        raise ValueError(f"{path} declares no claim; decorate a top-level function with theorems.claim")
    return found


def claims() -> dict[str, Claim]:
    """The built-in claims, by id.

    Examples
    --------
    >>> claims()["block-novikoff"].source
    'Blum and Dunagan, Theorem 3.1'
    """
    return {claim.id: claim for family in families().values() for claim in family}


def is_built_in(claim: Claim) -> bool:
    return claim.origin.startswith("tensorsmooth.theorems._families.")


def as_claim(wanted: str | Claim) -> Claim:
    if isinstance(wanted, Claim):
        return wanted
    if not isinstance(wanted, str):
        raise TypeError(f"the claim is {wanted!r}; give an id, or a function decorated with theorems.claim")
    known = claims()
    if wanted not in known:
        close = [name for name in known if wanted in name] or difflib.get_close_matches(wanted, known)
        hint = f"did you mean {' or '.join(close[:4])}? " if close else ""
        raise ValueError(f"there is no claim {wanted!r}; {hint}`tensorsmooth verify --list` names them all")
    return known[wanted]
