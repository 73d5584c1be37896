"""The page of benchmarks and its figure, from kept results. The prose is in page.md.jinja."""

import io
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from benchmarks import corpus, cp_peers
from benchmarks.harness import ROWS, Measurement, Options, format_ratio, format_seconds
from benchmarks.results import FAMILIES, Record, family, in_order, table_head, table_line, write_atomically

FIGURE = "images/benchmarks.png"
LEVEL = 1.25
"""Two times within this factor of each other are called level."""
COLOURS = {"faster": "#0072B2", "level": "#8C8C8C", "slower": "#D55E00"}
OPENING = [  # the row, the position of the line in it, and the job in plain words
    ("C2", 0, "99 close components, five modes of size 10"),
    ("C3", 0, "253 close components, five modes of size 16"),
    ("C1", 0, "100 components, 100 x 100 x 100, no noise"),
    ("C7", 0, "100 components, 100 x 100 x 100, 1% noise"),
    ("C13", 0, "45 components, 30 x 30 x 30"),
    ("M7", 1, "3 components, 20 x 20 x 20, 10% noise"),
    ("C6", 0, "Fluorescence of amino acids"),
    ("M3", 0, "Reaction kinetics, with missing entries"),
    ("P1", 0, "Counts, with a Poisson loss"),
    ("P3", 0, "A sparse tensor with a million entries"),
    ("G2", 0, "30 Gaussians from 200,000 samples"),
    ("G9", 0, "2 Gaussians from 400 samples"),
    ("S1", 0, "Least singular value of a Khatri-Rao product"),
    ("L3", 0, "Dense linear program, 20000 x 50"),
    ("L7", 2, "Sparse linear program, 1000 x 2000"),
]


@dataclass(frozen=True)
class Job:
    name: str
    line: Measurement

    @property
    def standing(self) -> str:
        ratio = self.line.ratio
        return "faster" if ratio > LEVEL else "level" if ratio >= 1 / LEVEL else "slower"

    @property
    def ratio(self) -> str:
        if self.line.ratio is None:
            return "no ratio"
        return format_ratio(self.line.ratio) + f", {self.standing}" * (self.standing != "faster")


def opening_jobs(records: dict[str, Record]) -> list[Job]:
    jobs = []
    for name, position, words in OPENING:
        if name in records and position < len(records[name].lines):
            jobs.append(Job(words, line := records[name].lines[position]))
            if name == "L3":  # much of the gain comes from the working set alone
                against_rival = replace(line, peer=line.rival, peer_seconds=line.rival_seconds)
                jobs.append(Job("The same program", against_rival))
    return jobs


def draw(jobs: list[Job]) -> bytes:
    """One bar for each job, from a ratio of 1, on a logarithmic scale."""
    figure = Figure(figsize=(10, 1.2 + 0.32 * len(jobs)), layout="constrained")
    axes = figure.subplots()
    ratios = [1, *(job.line.ratio for job in jobs if job.line.ratio)]
    for place, job in enumerate(jobs):
        ratio, label = job.line.ratio, f"no ratio: {job.line.peer}"
        if ratio:
            hatch = {} if job.line.met else {"hatch": "///", "edgecolor": "white"}
            axes.barh(place, ratio - 1, left=1, height=0.65, color=COLOURS[job.standing], **hatch)
            label = f"{format_ratio(ratio)} against {job.line.peer}"
        label += " (target missed)" * (not job.line.met)
        axes.annotate(label, (max(ratio or 1, 1), place), (5, 0), textcoords="offset points", va="center")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlim=(min(ratios) / 1.5, max(100 * max(ratios), 1000)), ylim=(len(jobs), -1))
    axes.set_xlabel("the peer's time divided by ours; to the right of 1, tensorsmooth is faster")
    axes.set_yticks(range(len(jobs)), [job.name for job in jobs])
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(axis="y", length=0)
    axes.spines[["left", "top", "right"]].set_visible(False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return image.getvalue()


def _grouped(records: dict[str, Record], *keys: str) -> list[dict]:
    """Each set of values that these keys of the setup took, with the rows that ran under it."""
    groups = defaultdict(list)
    for name, record in records.items():
        groups[repr([record.setup[key] for key in keys])].append(name)
    return [{**records[names[0]].setup, "rows": names} for names in groups.values()]


def render(records: dict[str, Record], jobs: list[Job]) -> str:
    records = {name: records[name] for name in in_order(records)}
    expected = {f"{letter}{n + 1}" for letter, count in FAMILIES.items() for n in range(count)} | set(ROWS)
    lines = [(name, line) for name, record in records.items() for line in record.lines]
    unplaced = dict(records)

    def table(*families: str) -> str:
        """The rows of these families; with none named, all that no table has shown."""
        names = [name for name in unplaced if not families or family(name) in families]
        body = [table_line([name, *cells]) for name in names for cells in unplaced.pop(name).cells()]
        return "\n".join([table_head(), *body]) if body else "No row of this section was run."

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"seconds": format_seconds, "ratio": format_ratio, "table_line": table_line}
    return environment.get_template("page.md.jinja").render(
        records=records,
        jobs=jobs,
        figure=FIGURE,
        table=table,
        unplaced=unplaced,
        verdicts=Counter(line.verdict for _, line in lines),
        line_count=len(lines),
        misses=[(name, line) for name, line in lines if not line.met],
        missed={name for name, line in lines if not line.met},
        absent=in_order(expected - set(records)),
        grouped=lambda *keys: _grouped(records, *keys),
        defaults=asdict(Options()),
        level=LEVEL,
        peers=cp_peers,
        corpus=corpus,
    )


def write(records: dict[str, Record], docs: Path) -> Path:
    jobs, page = opening_jobs(records), docs / "benchmarks.md"
    write_atomically({docs / FIGURE: draw(jobs), page: render(records, jobs).encode()})
    return page
