import json

from tensorsmooth.cli import main


def test_the_demo_fits_measured_data_and_recovers_every_component(capsys):
    assert main(["demo", "--json", "--seed", "3"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["measured"]["shape"] == [13, 4, 12, 8]
    assert report["measured"]["explained"] > 0.89
    assert (report["overcomplete"]["rank"], report["overcomplete"]["converged"]) == (99, True)
    assert report["overcomplete"]["component_error"] < 1e-8


def test_the_demo_in_plain_words_and_a_figure(capsys, tmp_path):
    assert main(["demo", "--plot", str(tmp_path / "demo.png")]) == 0
    printed = capsys.readouterr()
    assert "Orcutt-Jahns" in printed.out
    assert "Every true component is within" in printed.out
    assert "`" not in printed.out
    assert not printed.err
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")
