"""What only a person at a terminal sees. `make test-lowest` holds rich and typer to it."""

import sys

import pytest
from typer.testing import CliRunner

from c2a.cli import app
from c2a.progress import track


@pytest.mark.parametrize("name", [each.callback.__name__ for each in app.registered_commands])
def test_each_command_has_its_help(name):
    result = CliRunner().invoke(app, [name, "--help"])
    assert result.exit_code == 0 and "Usage:" in result.output


def test_a_resumed_bar_starts_where_it_stopped(capsys, caplog, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with caplog.at_level("INFO", "c2a"):
        assert list(track("ab", "Training", total=4, start=2)) == ["a", "b"]
    assert "100%" in (shown := capsys.readouterr().err) and " 0%" not in shown
