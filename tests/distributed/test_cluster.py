"""Runs `on_cluster.py` once, in a namespace that has only loopback, and reports each test."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from distributed.isolation import isolating_prefix
from helpers import PROJECT

INNER = Path(__file__).with_name("on_cluster.py")
NAMES = re.findall(r"^def test_(\w+)", INNER.read_text(encoding="utf-8"), re.MULTILINE)


@pytest.fixture(scope="module")
def outcome():
    if (prefix := isolating_prefix()) is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("needs a network namespace: Linux, `unshare`, `ip`, and the right to use them")
    # Ray's sockets need a short path, and it keeps a token in the home folder.
    with tempfile.TemporaryDirectory(prefix="kh") as scratch:
        report = Path(scratch, "report.xml")
        options = [f"--junitxml={report}", f"--basetemp={scratch}/tests", "-pno:cacheprovider"]
        done = subprocess.run(
            [*prefix, sys.executable, "-m", "pytest", INNER, "--tb=short", *options],
            cwd=PROJECT,
            env=os.environ | {"RAY_TMPDIR": scratch, "HOME": scratch},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert report.exists(), done.stdout + done.stderr
        return list(ElementTree.parse(report).iter("testcase")), done.stdout


@pytest.mark.parametrize("name", NAMES)
def test_on_a_cluster(name, outcome):
    cases, output = outcome
    ours = [case for case in cases if case.get("name").split("[")[0] == f"test_{name}"]
    assert ours, output
    if troubles := [part.text or part.tag for case in ours for part in case]:
        pytest.fail("\n".join(troubles), pytrace=False)
