"""The client's and the page's state machines, under Node's own test runner."""

import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_the_unit_tests_pass():
    files = sorted((Path(__file__).parent / "unit").glob("*.test.js"))
    assert files

    result = subprocess.run(["node", "--test", *files], capture_output=True, text=True, check=False)

    assert result.returncode == 0, result.stdout + result.stderr
