import json
import logging
import sys
from types import SimpleNamespace

import pytest

from kinhash.cli import main


@pytest.fixture
def kinhash(tmp_path, monkeypatch, capsys):
    """Run the command in this process, from `tmp_path`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["kinhash", *map(str, arguments)])
        monkeypatch.setattr(logging.getLogger("kinhash"), "handlers", [])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        records = list(map(json.loads, out.splitlines())) if "--json" in arguments else None
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err, records=records)

    return run
