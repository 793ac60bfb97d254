"""Results compared with the snapshots recorded by tests/snapshots.py."""

import json

import pytest

from snapshots import CASES, SNAPSHOT_DIRECTORY, compute_snapshot


@pytest.mark.parametrize("name", CASES)
def test_results_equal_the_recorded_snapshot(name):
    expected = json.loads((SNAPSHOT_DIRECTORY / f"{name}.json").read_text(encoding="utf-8"))
    actual = compute_snapshot(name)
    for key, values in expected.items():
        tolerance = {"rel": 1e-5, "abs": 0 if key.endswith("p_value") else 1e-7}
        expected_values = [
            pytest.approx(value, **tolerance) if type(value) is float else value for value in values
        ]
        assert actual[key] == expected_values, key


def test_every_snapshot_file_has_a_case():
    assert {path.stem for path in SNAPSHOT_DIRECTORY.iterdir()} == set(CASES)
