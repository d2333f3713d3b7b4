import pytest


@pytest.fixture
def without_figures(monkeypatch):
    """Drawing takes most of a report's time, and tests of its text do not look at the pictures."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *arguments, **options: None)
