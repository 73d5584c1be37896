import json

from tensorsmooth.cli import main


def test_the_demo_fits_measured_data_and_recovers_every_component(capsys):
    assert main(["demo", "--json", "--seed", "3"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["measured"]["shape"] == [438, 6, 11]
    assert report["measured"]["fit"] > 0.4
    assert (report["overcomplete"]["rank"], report["overcomplete"]["converged"]) == (99, True)
    assert report["overcomplete"]["component_error"] < 1e-8


def test_the_demo_in_words(capsys):
    assert main(["demo"]) == 0
    printed = capsys.readouterr()
    assert "Zohar" in printed.out
    assert "Every true component is within" in printed.out
    assert not printed.err
