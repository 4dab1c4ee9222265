"""What tests/releases/pin recorded of each release since 0.1. test_release.py has that one's."""

from pathlib import Path

import interface
import pytest
from stored_indexes import KINDS, VECTORS, gemmctl

import gemmd

FOLDERS = (Path(__file__).parents[1] / "integration").glob("release-*")
RELEASES = sorted(folder for folder in FOLDERS if folder.name != "release-0.1")
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


@each_release
def test_its_names_parameters_and_defaults_stay(release):
    lines = map(str.split, (release / "python-names").read_text().splitlines()[1:])
    pinned = {(subject, name) for subject, *names in lines for name in names}
    assert pinned
    assert sorted(pinned - interface.names()) == []


@each_release
@pytest.mark.parametrize("metric", KINDS)
def test_its_indexes_are_searched_and_added_to(daemon, gpu, name, release, metric):
    gemmctl(daemon, "put", name, release / f"index-{metric}.safetensors")
    index = gemmd.Index(gpu, name)
    assert (index.metric, index.dtype.name, index.ntotal) == (metric, KINDS[metric], 3)
    assert index.reconstruct_batch([0, 2, 70]) == pytest.approx(VECTORS[[0, 2, 3]])
    index.add([[0, 4]])
    distances, ids = index.search([[4, 4]], 4)
    expected = {"l2": {0: 13, 71: 16, 2: 52, 70: 169}, "ip": {70: 60, 2: 24, 71: 16, 0: 12}}[metric]
    assert ids[0].tolist() == list(expected)
    assert distances[0] == pytest.approx(list(expected.values()))
