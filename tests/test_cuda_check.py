"""The commands that check a real GPU, tried on the stand-in."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from ptx.driver import StandIn

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def importable_benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


def test_a_different_digest_is_found(tmp_path):
    from benchmarks import gpu, gpu_prepare

    gpu_prepare.save_compared(tmp_path, {"phrase": (ROOT / "examples" / "phrase.ga", {"generations": 5})})
    with StandIn().installed():
        assert gpu.differences(tmp_path) == 0
        (tmp_path / gpu.PLAN).write_text(json.dumps({"phrase": "0" * 64}))
        assert gpu.differences(tmp_path) == 1


def test_checking_needs_no_compiler():
    code = "import sys, benchmarks.gpu, benchmarks.gpu_trials; assert 'evofuse' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
