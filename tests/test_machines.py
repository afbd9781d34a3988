"""Other systems, small containers and awkward disks."""

import errno
import fcntl
import os
import pwd
import subprocess
import sys
from pathlib import Path

import llvmlite.binding as llvm
import pytest

import evofuse
from evofuse.targets.llvm import target_machine
from evofuse_runtime.devices import cgroups, memory, processor
from evofuse_runtime.devices.symbols import undefined_symbols
from evofuse_runtime.errors import UserError

PIPELINE = """
pop = ga.init(4, ga.binary(3)) |> ga.evaluate_population(maximize=sum)
output six = sum(data.array("numbers.txt"))
"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("machines") / "small.ga").write_text(PIPELINE)
    path.with_name("numbers.txt").write_text("1\n2\n3\n")
    return path


@pytest.fixture(scope="module")
def program(file):
    return evofuse.compile(file)


def failing(number):
    def call(*_):
        raise OSError(number, os.strerror(number))

    return call


def test_a_user_with_no_home_compiles_without_a_cache(monkeypatch, tmp_path):
    for name in ("HOME", "XDG_CACHE_HOME", "EVOFUSE_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    assert evofuse.compile("output one = 1").run(threads=1).outputs["one"] == 1
    assert not os.listdir()
    with pytest.raises(UserError, match=r"~/mine\.ga"):
        evofuse.compile(Path("~/mine.ga"))


def test_a_file_system_without_locks_takes_a_run(program, monkeypatch, tmp_path):
    monkeypatch.setattr(fcntl, "flock", failing(errno.ENOSYS))
    with pytest.warns(RuntimeWarning, match="no locks"):
        digest = program.run(seed=1, threads=1, out=tmp_path).digest
    with pytest.warns(RuntimeWarning, match="no locks"):
        assert evofuse.resume(tmp_path, threads=1).digest == digest


@pytest.mark.parametrize("name", ["", "new"])
def test_a_full_disk_leaves_the_folder_as_it_was(program, monkeypatch, tmp_path, name):
    with monkeypatch.context() as patch, pytest.raises(UserError, match="No space left"):
        patch.setattr(os, "fsync", failing(errno.ENOSPC))
        program.run(threads=1, out=tmp_path / name)
    assert not os.listdir(tmp_path)
    assert program.run(threads=1, out=tmp_path / name).outputs["six"] == 6


def test_every_name_that_resuming_needs_is_synced(program, monkeypatch, tmp_path):
    synced = set()

    def record(file):
        if isinstance(file, int):
            synced.update((os.fstat(file).st_ino, name) for name in os.listdir(file))

    monkeypatch.setattr(os, "fsync", record)
    program.run(threads=1, out=(out := tmp_path / "run"))
    needed = [
        out,
        out / "run.json",
        *(path for part in ("source", "data", "checkpoints") for path in out.glob(f"{part}/**/*")),
    ]
    assert len(needed) >= 5
    assert {(path.parent.stat().st_ino, path.name) for path in needed} <= synced


GROUPS = {
    "nested, version 2": (
        "0::/slurm/job/step",
        {
            "slurm/cpu.max": "800000 100000",
            "slurm/job/cpu.max": "250000 100000",
            "slurm/job/memory.max": "100000000",
            "slurm/job/step/cpu.max": "max 100000",
            "slurm/job/step/memory.max": "max",
            "slurm/other/cpu.max": "100000 100000",
        },
    ),
    "nested, version 1": (
        "5:cpuset:/other\n4:memory:/job/step\n3:cpu,cpuacct:/job\n1:name=systemd:/\n0::/",
        {
            "cpu/cpu.cfs_quota_us": "-1",
            "cpu/cpu.cfs_period_us": "100000",
            "cpu/job/cpu.cfs_quota_us": "150000",
            "cpu/job/cpu.cfs_period_us": "50000",
            "memory/job/memory.limit_in_bytes": "100000000",
            "memory/job/step/memory.limit_in_bytes": "9223372036854771712",
        },
    ),
    "a container's own at the top": ("0::/docker/abc", {"cpu.max": "300000 100000", "memory.max": "100000000"}),
}


@pytest.mark.parametrize(("memberships", "files"), GROUPS.values(), ids=GROUPS)
def test_the_tightest_control_group_limits_cores_and_memory(program, monkeypatch, tmp_path, memberships, files):
    monkeypatch.setattr(cgroups, "MOUNT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIPS", tmp_path / "self")
    monkeypatch.setattr(processor, "_core_limits", cgroups.core_limits)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert processor.core_count() == 64
    for name, text in {"self": memberships, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert processor.core_count() == 3
    with pytest.raises(UserError, match=r"the 85\.8 MiB available"):
        memory.reserve(95_000_000, program.manifest)


@pytest.mark.parametrize(
    ("arguments", "start"),
    [
        (["-m", "evofuse", "run"], "error"),
        (["-c", "import evofuse"], "ImportError"),
        (["-c", "import evofuse_runtime"], "ImportError"),
    ],
)
def test_windows_gets_one_message(tmp_path, arguments, start):
    (tmp_path / "sitecustomize.py").write_text("import pathlib, runpy, sys\nsys.platform = 'win32'\n")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    ended = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    lines = ended.stderr.splitlines()
    assert ended.returncode == 1 and lines[-1].startswith(f"{start}: evofuse does not run on Windows")
    assert start != "error" or len(lines) == 1


@pytest.mark.parametrize("triple", ["arm64-apple-darwin23", "x86_64-apple-darwin23", "aarch64-unknown-linux-gnu"])
def test_what_an_object_file_calls_is_found_in_each_format(triple):
    machine = target_machine(triple, "")
    module = llvm.parse_assembly("""
        declare void @absent()
        declare void @_other()
        define void @own() {
            call void @absent()
            call void @_other()
            ret void
        }""")
    module.triple, module.data_layout = triple, str(machine.target_data)
    assert sorted(undefined_symbols(machine.emit_object(module))) == ["_other", "absent"]


def test_a_mac_builds_for_each_nodes_own_system(monkeypatch):
    mac, linux = "arm64-apple-darwin23", "aarch64-unknown-linux-gnu"
    program = evofuse.compile("output one = 1")
    monkeypatch.setattr(llvm, "get_process_triple", lambda: mac)
    builds = {build.manifest.triple: build.code for build in program.builds([(mac, frozenset()), (linux, frozenset())])}
    assert (builds[linux][:4], builds[mac][:4]) == (b"\x7fELF", b"\xcf\xfa\xed\xfe")
    assert set(undefined_symbols(builds[linux])) == set(undefined_symbols(builds[mac]))
