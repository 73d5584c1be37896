"""A run's verdicts as one self-contained web page, and as JSON."""

import base64
import io
import json
from collections.abc import Callable, Iterable
from importlib import metadata, resources
from pathlib import Path
from typing import Any

from tensorsmooth import plot
from tensorsmooth._base.files import PathLike, atomic_write, require_writable
from tensorsmooth.plot._style import SIZE
from tensorsmooth.smoothing import sweep_sigma_min
from tensorsmooth.smoothing._model import BASE_KINDS
from tensorsmooth.theorems._catalogue import families
from tensorsmooth.theorems._estimates import CONFIDENCE
from tensorsmooth.theorems._recovery import sweep_recovery
from tensorsmooth.theorems._verdict import Verdict, headline, listed

FORMAT_VERSION = 1
_PAGE, _DATA = "report.html", "report.json"


def write_report(verdicts: Iterable[Verdict], folder: PathLike) -> Path:
    """Write ``report.html`` and ``report.json`` into a folder, and return the page's path.

    The page needs no other file and no network. Where the verdicts include the lecture's Theorem 1 or 2,
    it also shows that theorem's phase diagram. The folder is created, and an earlier report is replaced.

    Examples
    --------
    >>> import tempfile
    >>> from tensorsmooth.theorems import verify
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report([verify("alpha-rule", quick=True)], folder).name
    'report.html'
    """
    verdicts = list(verdicts) if isinstance(verdicts, Iterable) else []
    if not verdicts or not all(isinstance(verdict, Verdict) for verdict in verdicts):
        raise TypeError("verdicts must be a list of one or more results of verify or verify_all")
    folder = prepare_folder(folder)
    data = {
        "format_version": FORMAT_VERSION,
        "tensorsmooth": metadata.version("tensorsmooth"),
        "confidence": CONFIDENCE,
        "verdicts": [verdict.to_dict() for verdict in verdicts],
        "diagrams": _diagram_tables(verdicts),
    }
    # JSON has no NaN or infinity, so they become null.
    strict = json.loads(json.dumps(data, default=repr), parse_constant=lambda _: None)
    for name, text in ((_DATA, json.dumps(strict, indent=1)), (_PAGE, _page(verdicts, data))):
        with atomic_write(folder / name) as file:
            file.write(text.encode())
    return folder / _PAGE


def prepare_folder(folder: PathLike) -> Path:
    """Create the folder, and refuse one that cannot take a report."""
    path = Path(folder)
    if path.exists() and not path.is_dir():
        raise ValueError(f"cannot write a report into {path}: it is a file; name a folder")
    path.mkdir(parents=True, exist_ok=True)
    for name in (_PAGE, _DATA):
        require_writable(path / name)
    return path


def _diagram_tables(verdicts: list[Verdict]) -> dict[str, list[dict[str, Any]]]:
    ran = {verdict.id: verdict for verdict in verdicts if verdict.error is None}
    tables = {}
    if verdict := ran.get("overcomplete-recovery"):
        tables["recovery"] = sweep_recovery(trials=5 if verdict.quick else 20, rng=verdict.seed)
    if verdict := ran.get("khatri-rao-sigma-min"):
        rhos = [1e-4, 1e-3, 1e-2, 1e-1, 1]
        sweep = sweep_sigma_min(
            dimension=10, rank=75, rho=rhos, base=BASE_KINDS, trials=100, rng=verdict.seed
        )
        tables["sigma_min"] = sweep.table
    return {name: table.to_dict("records") for name, table in tables.items()}


def _page(verdicts: list[Verdict], data: dict[str, Any]) -> str:
    import jinja2

    family_of = {claim.id: title for title, claims in families().items() for claim in claims}
    groups: dict[str, list[Verdict]] = {}
    for verdict in verdicts:
        groups.setdefault(family_of.get(verdict.id, "Other claims"), []).append(verdict)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(listed=listed, slack=_slack)
    template = environment.from_string(resources.files(__package__).joinpath(_PAGE).read_text("utf-8"))
    return template.render(
        data=data, headline=headline(verdicts), verdicts=verdicts, groups=groups, image=_image, plot=plot
    )


def _slack(value: float | None) -> str:
    return "" if value is None else f"{value:.3g}"


def _image(draw: Callable[..., Any], content: Any) -> str:
    """A figure as a data URL. It is drawn without pyplot, so no window opens."""
    from matplotlib.figure import Figure

    figure, svg = Figure(figsize=SIZE, layout="constrained"), io.BytesIO()
    draw(content, ax=figure.subplots())
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
