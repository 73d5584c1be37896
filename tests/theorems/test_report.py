import base64
import json
import math
import re

import pytest

from tensorsmooth import plot
from tensorsmooth.theorems import Curve, at_most, chart, claim, control, verify, verify_all, write_report


def test_the_page_stands_alone_and_the_data_redraws_it(tmp_path):
    verdicts = verify_all(["overcomplete-recovery", "khatri-rao-sigma-min", "flatten-shape"], quick=True)
    page = write_report(verdicts, tmp_path / "new" / "folder").read_text("utf-8")
    assert "3 of 3 claims passed" in page
    assert all(verdict.command in page for verdict in verdicts)
    assert verdicts[2].claim.correction in page
    addresses = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert all(address.startswith("data:") or f'id="{address[1:]}"' in page for address in addresses)
    images = [base64.b64decode(address.split(",")[1]) for address in addresses if "svg" in address[:20]]
    assert len(images) == 4
    assert all(b"</svg>" in image for image in images)
    data = json.loads((tmp_path / "new" / "folder" / "report.json").read_text("utf-8"))
    assert data["format_version"] == 1
    assert [entry["id"] for entry in data["verdicts"]] == [verdict.id for verdict in verdicts]
    assert len(plot.sigma_min_diagram(data["diagrams"]["sigma_min"]).lines) == 6
    assert len(plot.claim_chart(data["verdicts"][1]["charts"][0]).lines) == 3


def test_a_failure_stands_out_and_text_stays_text(tmp_path):
    text = '<script>alert("x")</script> $\\frac$ {{ 7 * 7 }}'

    @claim("own", statement=text, source=text)
    def own(rng, note=text):
        yield at_most(text, math.inf, 1)
        yield control(at_most(text, 0, 1))
        yield chart(text, text, Curve(text, [1, 2], [1, math.inf]))

    page = write_report([verify(own)], tmp_path).read_text("utf-8")
    assert "0 of 1 claims passed" in page
    assert "not caught" in page
    assert "<script>" not in page
    assert "{{ 7 * 7 }}" in page
    data = json.loads((tmp_path / "report.json").read_text("utf-8"), parse_constant=pytest.fail)
    assert data["verdicts"][0]["checks"][0]["value"] is None


def test_a_file_is_never_taken_for_the_folder(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(ValueError, match="name a folder"):
        write_report([verify("flatten-shape")], tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"
