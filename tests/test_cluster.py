"""Islands and Python functions on a Ray cluster of two nodes, which these tests start on the loopback address."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import Future
from unittest.mock import Mock

import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal

import evofuse.api
import evofuse.driver.cache
import evofuse.driver.options
from evofuse.targets.cpu.processors import best_level
from evofuse.tools import sweeps
from evofuse_runtime.cluster import archipelago
from evofuse_runtime.cluster.connection import RETRIES, Cluster, loopback_only
from evofuse_runtime.devices.processor import first_fitting, host_kind
from evofuse_runtime.errors import UserError
from test_snapshots import edited_at_the_start

pytestmark = pytest.mark.xdist_group("cluster")

CONSTRAINED = """
    param generations = 30
    param enough = -1.0
    param breaks_at = -1
    def cost(x):
        ga.require(x[0] + x[1] >= 0.4)
        return nan if x[2] > 0.9 else sum(x * x) + rng.uniform(0, 0.01)
    genome = ga.real(5, low=-1, high=1)
    pop = ga.init(20, genome, islands=3) |> ga.evaluate_population(minimize=cost)
    founders = ga.init(2, genome, islands=3)
    rate = 0.5
    evolve pop for generations:
        pop = ga.migrate(pop, 4, 2, "ring")
        rate = rate * 0.98 + [0, 0][2 * (generation == breaks_at)]
        everyone = ga.concat(pop, ga.evaluate_population(founders, minimize=cost))
        mothers = ga.tournament_select(everyone, size=2, count=20)
        fathers = ga.sus_select(pop, unlike=ga.random_select(pop), window=True)
        children = ga.uniform_crossover(mothers, fathers) |> ga.gaussian_mutate(rate=rate, std=0.1)
        pop = ga.generational_replacement(pop, ga.evaluate_population(children, minimize=cost))
        pop = ga.migrate(pop, 6, 1, "full")
        log rate_now = rate
        log first_gene = ga.best(pop).genome[0]
        stop when ga.best(pop).fitness < enough
    output centre = mean(ga.genomes(pop), axis=0)
"""
OBJECTIVES = """
    def gain(x):
        return nan if x[2] < 0.1 else x[1] - x[0] * x[0]
    def cost(x):
        ga.require(x[2] <= 0.5)
        return x[1]
    pop = ga.init(12, ga.real(3, low=0, high=1), islands=2) |> ga.evaluate_population(minimize=cost, maximize=gain)
    evolve pop for 7:
        children = ga.gaussian_mutate(pop, rate=1, std=0.1) |> ga.evaluate_population(minimize=cost, maximize=gain)
        pop = ga.nsga2_select(ga.concat(pop, children), count=len(pop)) |> ga.migrate(3, 2)
"""
NETWORKS = """
    def score(net):
        return 2 - abs(nn.forward(net, [0, 1])[0] - 1) - abs(nn.forward(net, [1, 1])[0])
    pop = ga.init(16, nn.neat(2, 1, "sigmoid", capacity=14), islands=2) |> ga.evaluate_population(maximize=score)
    evolve pop for 6:
        species = ga.speciate(ga.migrate(pop, 2, 2), threshold=1.0)
        mothers, fathers = ga.species_select(species)
        children = ga.neat_mutate_topology(mothers, add_node=0.9) |> ga.evaluate_population(maximize=score)
        pop = ga.species_replacement(species, children)
"""


@pytest.fixture(scope="module")
def cluster():
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with loopback_only():
        import ray
        from ray.cluster_utils import Cluster as Nodes

        nodes = Nodes()
        try:
            for _ in range(2):
                nodes.add_node(num_cpus=1, include_dashboard=False, object_store_memory=100 << 20, resources={"TPU": 0})
            with Cluster(nodes.address) as joined:
                assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"] * 2
                yield joined
        finally:
            nodes.shutdown()
    assert signal.getsignal(signal.SIGTERM) == on_sigterm


@pytest.fixture(scope="module")
def constrained():
    return evofuse.compile(CONSTRAINED)


def assert_same(found, expected):
    assert found.to_json() | {"seconds": 0} == expected.to_json() | {"seconds": 0}
    assert list(found.history) == list(expected.history)
    for name, column in expected.history.items():
        assert_array_equal(found.history[name], column, name)


@pytest.mark.parametrize(("seed", "enough", "reason"), [(0, -1, "generations"), (1, 0.12, "condition")])
def test_threads_and_a_cluster_give_the_same_run(cluster, constrained, seed, enough, reason):
    expected = constrained.run(seed, 1, enough=enough)
    assert expected.stopped_by == reason and expected.generations > 4
    assert_same(constrained.run(seed, 2, enough=enough), expected)
    assert_same(constrained.run(seed, workers=cluster, enough=enough), expected)


def test_several_objectives(cluster):
    program = evofuse.compile(OBJECTIVES)
    assert_same(program.run(workers=cluster), program.run())


def test_networks_that_outgrow_their_capacity(cluster):
    program, factors = evofuse.compile(NETWORKS), set()
    assert_same(
        program.run(workers=cluster), program.run(callback=lambda session: factors.add(session.capacity_factor))
    )
    assert factors == {1, 2}


def test_a_sweep_is_the_same_on_a_cluster(cluster, tmp_path):
    program = evofuse.compile(NETWORKS)
    for name, workers in (("here", None), ("there", cluster)):
        (runs,) = sweeps.sweep(program, tmp_path / name, seeds=1, workers=workers).runs.values()
        assert [run["digest"] for run in runs] == [program.run().digest]


def test_a_killed_worker_changes_nothing(cluster, constrained, monkeypatch, tmp_path):
    run_islands, victim = archipelago.run_islands, tmp_path / "victim"

    def dying_once(builds, mail, *arguments):
        reports = run_islands(builds, mail, *arguments)
        if mail and not victim.exists():
            victim.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return reports

    monkeypatch.setattr(archipelago, "run_islands", dying_once)
    assert_same(constrained.run(workers=cluster), constrained.run())
    process = int(victim.read_text())
    assert process != os.getpid()
    assert not psutil.pid_exists(process) or psutil.Process(process).status() == psutil.STATUS_ZOMBIE


def test_a_task_that_always_runs_out_of_memory_is_given_up(cluster, monkeypatch):
    assert cluster.remote._default_options["max_retries"] == 0  # Or Ray itself would repeat it for ever.
    (killed := Future()).set_exception(cluster.ray.exceptions.OutOfMemoryError("low on memory"))
    monkeypatch.setattr(cluster, "remote", remote := Mock())
    remote.remote.return_value.future.return_value = killed
    with pytest.raises(UserError, match="low on memory"):
        cluster.call(print).result(60)
    assert remote.remote.call_count == 1 + RETRIES


def test_a_node_with_another_release_is_refused(cluster, monkeypatch):
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [Mock(version="0.0.1")])
    with (
        pytest.raises(UserError, match=r"127\.0\.0\.1 has evofuse \d.*, and this machine has 0\.0\.1"),
        Cluster("auto"),
    ):
        pass


def test_no_local_cluster_starts_on_a_ray_whose_api_server_cannot_be_left_out(monkeypatch):
    monkeypatch.delattr("ray._private.node.Node.start_api_server")
    with pytest.raises(UserError, match="cannot be kept to this machine"), loopback_only():
        pass


def test_a_fault_is_reported_as_in_any_run(cluster, constrained):
    messages = []
    for workers in (None, cluster):
        with pytest.raises(UserError, match="in generation 6") as caught:
            constrained.run(workers=workers, breaks_at=6)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_a_run_from_a_cluster_goes_on_without_it(cluster, tmp_path):
    (file := tmp_path / "fronts.ga").write_text(OBJECTIVES.replace("\n    ", "\n"))
    program = evofuse.compile(file)
    program.run(workers=cluster, out=tmp_path / "run", callback=lambda session: session.generation == 4)
    assert_same(evofuse.resume(tmp_path / "run"), program.run())


def test_a_python_fitness_runs_on_the_workers(cluster):
    here = os.getpid()
    program = evofuse.compile("""
        param loss = python()
        pop = ga.init(16, ga.real(3, low=0, high=1)) |> ga.evaluate_population(minimize=loss)
    """)
    found = program.run(workers=cluster, loss=lambda x: x.sum() + (os.getpid() == here))
    assert found.digest == program.run(loss=np.sum).digest
    with pytest.raises(UserError, match="ZeroDivisionError"):
        program.run(workers=cluster, loss=lambda x: 1 / 0)


def test_the_workers_keep_the_function_that_the_run_began_with(cluster, tmp_path):
    assert edited_at_the_start(tmp_path, cluster) == {11111}


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (["centre = mean(ga.genomes(pop))"], "reads all islands"),
        (["log top = ga.best(pop).fitness", "pop = ga.random_select(pop)"], "`ga.best` reads all islands"),
        (["log top = ga.best_ever(pop).fitness"], "`ga.best_ever` reads all islands"),
        (["stop when ga.diversity(pop) < 0.1"], "reads all islands"),
        (["log kinds = len(ga.speciate(pop, threshold=1))"], "reads all islands"),
        (["children = ga.adaptive_mutate(pop, rate=0.1)"], "`ga.adaptive_mutate` reads all islands"),
        (["pop = ga.random_select(pop, unlike=first)"], "cannot tell who is who"),
        (["others = ga.init(4, ga.binary(2))"], "the same 2 islands, but this one has 1"),
    ],
)
def test_a_look_across_islands_is_refused_with_its_line(lines, reason):
    start = "pop = ga.init(4, ga.real(2, low=0, high=1), islands=2) |> ga.evaluate_population(minimize=sum)"
    source = evofuse.api.source_of("\n    ".join([f"{start}; first = pop\nevolve pop for 2:", *lines]))
    with pytest.raises(UserError, match=reason) as caught:
        evofuse.driver.cache.compiled(source, {}, evofuse.driver.options.Options(single_island_of=2))
    assert caught.value.span.line == 3


def test_each_kind_of_processor_gets_its_own_code():
    program = evofuse.compile("output one = 1")
    triple, features = host_kind()
    foreign = ("aarch64-unknown-linux-gnu", frozenset())
    builds = program.builds([foreign, (triple, features)])
    assert {build.manifest.cpu for build in builds} == {"armv8-a", best_level(triple, features)}
    assert first_fitting(builds[::-1]).manifest.cpu == best_level(triple, features)


def test_an_address_that_is_wrong_is_refused_at_once(monkeypatch):
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.shutdown", lambda: None)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match="no cluster answers"), Cluster(f"127.0.0.1:{closed.getsockname()[1]}"):
            pass
    with pytest.raises(UserError, match="is not the address"), Cluster("head"):
        pass


LOCAL_CLUSTER = """
import os, signal
from unittest.mock import patch
from evofuse_runtime.cluster.connection import Cluster, _ray

_ray()
# As on a machine with TPUs, under `uv run`. What would ask the cloud or pack the folder is replaced by mocks.
patch("ray._private.accelerators.TPUAcceleratorManager.get_current_node_num_accelerators", return_value=4).start()
patch("ray._private.runtime_env.uv_runtime_env_hook._get_uv_run_cmdline", return_value=["uv", "run", "x.py"]).start()
for name in (
    "requests.get",
    "ray._private.services.start_api_server",
    "ray._private.runtime_env.uv_runtime_env_hook.hook",
):
    patch(name, side_effect=SystemExit(name)).start()

signal.signal(signal.SIGTERM, lambda *_: print("ours"))
with Cluster("local", 1):
    os.kill(os.getpid(), signal.SIGTERM)
os.kill(os.getpid(), signal.SIGTERM)
"""


def test_a_local_cluster_asks_no_cloud_packs_no_folder_and_leaves_sigterm_to_the_application():
    ended = subprocess.run([sys.executable, "-c", LOCAL_CLUSTER], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout.split()) == (0, ["ours", "ours"]), ended.stderr
