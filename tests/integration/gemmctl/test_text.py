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


def test_a_label_that_looks_like_a_comment_is_not_dropped_in_silence(daemon: Daemon) -> None:
    Path("a.csv").write_text("# tag,x,y\nml,1,2\n#ai,3,4\n#gpu,5,6\n")
    [warning] = daemon.warn("put", "a", "a.csv", "--skip-columns", "1")
    assert "line 3 starts with '#'" in warning
    Path("a.csv").write_text('# tag,x,y\nml,1,2\n"#ai",3,4\n')
    daemon.run("put", "a", "a.csv", "--skip-columns", "1")
    assert daemon.run("get", "a", "-o", "-") == "1 2\n3 4\n"


def test_a_column_that_is_called_number_sign_may_be_labels(daemon: Daemon) -> None:
    Path("a.csv").write_text("#,x,y\n1,1.5,4\n")
    [warning] = daemon.warn("put", "a", "a.csv")
    assert "--skip-columns a.csv=1" in warning
    daemon.run("put", "a", "a.csv", "--skip-columns", "a.csv=1")
    assert daemon.run("get", "a", "-o", "-") == "1.5 4\n"
    Path("b.csv").write_text("# x,y\n1.5,4\n")
    daemon.run("put", "b", "b.csv")
