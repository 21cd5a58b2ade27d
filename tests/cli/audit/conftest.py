import json
import sys

import pytest

from sieveline.cli.main import main


@pytest.fixture
def path(tmp_path):
    return tmp_path / "default-audit.db"


@pytest.fixture
def audit(monkeypatch, capsys):
    def call(*arguments, status=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["sieveline", "audit", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        assert ending.value.code == status, err
        return json.loads(out) if "--json" in arguments else out + err

    return call
