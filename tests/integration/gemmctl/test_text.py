"""The unit tests have the forms of text. These follow a refusal to the flag that it names."""

from pathlib import Path

from programs import Daemon


def test_a_diagonal_matrix_is_not_taken_for_a_column(daemon: Daemon) -> None:
    Path("d.txt").write_text("# name: d\n# type: diagonal matrix\n# rows: 2\n# columns: 2\n2\n3\n")
    assert "line 2 ('# type: diagonal matrix')" in daemon.fail("put", "d", "d.txt")


def test_labels_under_a_short_header_are_not_taken_for_data(daemon: Daemon) -> None:
    Path("a.csv").write_text("a,b\n7,1.5,4.0\n")
    assert "--skip-columns a.csv=1" in daemon.fail("put", "a", "a.csv")
    daemon.run("put", "a", "a.csv", "--skip-columns", "a.csv=1")
    assert daemon.run("get", "a", "-o", "-") == "1.5 4\n"
