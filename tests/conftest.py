"""Fixtures that several test modules share."""

import pytest


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """Change into an empty temporary directory, and return its path."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
