"""The one place that talks to Ray."""

import importlib.metadata
import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, Self, TypeVar
from unittest.mock import patch

from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.abi.thread_pool import MAX_THREADS
from evofuse_runtime.callbacks.evaluators import Spread
from evofuse_runtime.callbacks.tasks import Rows, Task
from evofuse_runtime.cluster.archipelago import ClusterSession
from evofuse_runtime.devices.processor import core_count, host_kind
from evofuse_runtime.errors import UserError, WrongSetting, require_whole
from evofuse_runtime.experiment import Experiment
from evofuse_runtime.run.session import Session

T = TypeVar("T")

LOCAL = "local"
RETRIES = 10  # Of a task whose worker dies. With no limit, a task that crashes every worker would never end.
CONNECT_SECONDS = 10
INSTALL_RAY = "pip install 'ray==2.61.*'"


def _ray() -> Any:
    # Under `uv run`, Ray would pack the working folder and build an environment for each worker.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    try:
        import ray
    except ImportError:
        raise UserError("a cluster needs Ray", help=INSTALL_RAY) from None
    return ray


@contextmanager
def _sigterm_kept() -> Iterator[None]:
    """Ray takes over SIGTERM when it starts a node or joins one, and would end a run without its checkpoint.

    It never gives the signal back, and its native code changes the handler too, where Python does not see it.
    """
    before = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        now = signal.getsignal(signal.SIGTERM)
        handler = before if getattr(now, "__module__", "").startswith("ray.") else now
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


@contextmanager
def loopback_only() -> Iterator[None]:
    """Nodes that start in this block listen on the loopback address, and call no one outside.

    Even with the dashboard and usage reports off, Ray's API server asks cloud providers' metadata services where it
    is, and reports that it is off. No setting stops that, so the server is not started.
    """
    ray = _ray()
    with (
        _sigterm_kept(),
        patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        ExitStack() as patches,
    ):
        try:
            patches.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            patches.enter_context(patch("ray._private.node.Node.start_api_server"))
        except (AttributeError, ImportError):
            raise UserError(f"Ray {ray.__version__} cannot be kept to this machine", help=INSTALL_RAY) from None
        yield


def _require_listening(address: str) -> None:
    """Ray itself would try for many minutes."""
    import socket
    from urllib.parse import urlsplit

    advice = "give the head node's `host:port` as `ray start` printed it, `auto` on one of its nodes, or `local`"
    try:
        place = urlsplit(f"//{address}")
        if not (place.hostname and place.port):
            raise ValueError(address)
        socket.create_connection((place.hostname, place.port), CONNECT_SECONDS).close()
    except ValueError:
        raise WrongSetting(f"`{address}` is not the address of a cluster", help=advice) from None
    except OSError as error:
        raise UserError(f"no cluster answers at `{address}`: {error.strerror or error}", help=advice) from None


def _caught(function: Callable[..., T], *arguments: Any) -> T | UserError:
    try:
        return function(*arguments)
    except UserError as error:
        return error


class Cluster(Spread):
    """Use it in a `with` block, and pass it as `workers=`. If this process has joined Ray already, that is used.

    `local` starts Ray on this machine, with this many `cores`, and stops it at the end of the block.
    """

    def __init__(self, address: str = LOCAL, cores: int | None = None) -> None:
        if cores is not None and address != LOCAL:
            raise WrongSetting("a cluster's nodes decide its number of workers", help="leave out `--workers`")
        self.address = address
        self.local_cores = (
            core_count() if cores is None else require_whole("the number of workers", cores, 1, MAX_THREADS)
        )
        self.running: set[Any] = set()
        self.lock = threading.RLock()  # So that no task is repeated once it has been abandoned.

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.ray = ray = _ray()
            is_own = self.address == LOCAL and not ray.is_initialized()
            if not ray.is_initialized():
                stack.callback(_sigterm_kept()(ray.shutdown))
                self._connect(stack)
            self.nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
            if not self.nodes:
                raise UserError("no node of the cluster has a core to offer", help="start one with `ray start`")
            self.node_cores = [int(node["Resources"]["CPU"]) for node in self.nodes]
            self.workers = sum(self.node_cores)
            # With any other number, Ray repeats a task for ever that it has killed for lack of memory.
            self.remote = ray.remote(max_retries=0)(_caught)
            if not is_own:
                self._require_same_release()
            self.kinds: set[tuple[str, frozenset[str]]] = set()
            self.ending = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self.ending:
            self.abandon()

    def _connect(self, stack: ExitStack) -> None:
        options: dict[str, Any] = {"logging_level": logging.ERROR}
        if self.address == LOCAL:
            stack.enter_context(loopback_only())
            options |= {"num_cpus": self.local_cores, "include_dashboard": False}
            options["resources"] = {"TPU": 0}  # Ray would ask the cloud's metadata service about any that it found.
        elif self.address != "auto":
            _require_listening(self.address)
        try:
            with _sigterm_kept():
                self.ray.init(self.address, **options)
        except (ConnectionError, RuntimeError) as error:
            advice = "run this on one of its nodes, with the same versions of Python and Ray"
            raise UserError(f"cannot join the cluster `{self.address}`: {error}", help=advice) from None

    def _on_each_node(self, function: Callable[[], T]) -> list[T]:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as OnNode

        places = [OnNode(node["NodeID"], soft=True) for node in self.nodes]
        asked = [self.call(function, num_cpus=0, scheduling_strategy=place) for place in places]
        return [answer.result() for answer in asked]

    def _require_same_release(self) -> None:
        def release() -> str:  # A nested function is sent as code, so a node with any release can run it.
            return next((found.version for found in importlib.metadata.distributions(name="evofuse")), "unknown")

        own = release()
        for node, theirs in zip(self.nodes, self._on_each_node(release), strict=True):
            if theirs != own:
                raise UserError(
                    f"the node {node['NodeManagerAddress']} has evofuse {theirs}, and this machine has {own}",
                    help="install the same release on every node",
                )

    def call(self, function: Callable[..., T], *arguments: Any, **placement: Any) -> "Future[T]":
        """An argument that came from `share` arrives as its value. The call is repeated if its worker dies."""
        remote = self.remote.options(**placement) if placement else self.remote
        future: Future[T] = Future()

        def attempt(retries: int) -> None:
            with self.lock:
                self.running.add(reference := remote.remote(function, *arguments))
            reference.future().add_done_callback(lambda outcome: settle(reference, outcome, retries))

        def settle(reference: Any, outcome: "Future[Any]", retries: int) -> None:
            if outcome.exception():  # Ray's own thread, which calls this, must not wait for Ray.
                threading.Thread(target=retry, args=(reference, outcome.exception(), retries), daemon=True).start()
                return
            self.running.discard(reference)
            (future.set_exception if isinstance(outcome.result(), UserError) else future.set_result)(outcome.result())

        def retry(reference: Any, failure: BaseException, retries: int) -> None:
            with self.lock:
                is_wanted = reference in self.running
                self.running.discard(reference)
                if is_wanted and retries and not isinstance(failure, self.ray.exceptions.RayTaskError):
                    attempt(retries - 1)
                    return
            advice = "every node needs this release of evofuse, and enough memory"
            future.set_exception(UserError(f"the cluster could not finish a task: {failure}", help=advice))

        attempt(RETRIES)
        return future

    def share(self, value: Any) -> Any:
        """Sends a value to each node once, however many calls take it."""
        return self.ray.put(value)

    def cores_for_each(self, tasks: int) -> int:
        return max(1, min(self.workers // tasks, *self.node_cores))

    def builds(self, experiment: Experiment, **options: int) -> Sequence[Artifact]:
        """The experiment for each level of processor that the nodes have."""
        self.kinds = self.kinds or set(self._on_each_node(host_kind))
        return [replace(artifact, originals=()) for artifact in experiment.builds(self.kinds, **options)]

    def island_session(self, experiment: Experiment, seed: int, threads: int | None, profile: bool) -> Session:
        return ClusterSession(experiment, self, seed, threads, profile)

    def submit(self, task: Task, part: Rows) -> "Future[Rows]":
        return self.call(_evaluate, task, part)

    def abandon(self) -> None:
        with self.lock:
            abandoned, self.running = self.running.copy(), set()
        for reference in abandoned:
            self.ray.cancel(reference, force=True)


def _evaluate(task: Task, part: Rows) -> Rows:
    answers = task([rows.copy() for rows in part])  # Ray's own arrays are read-only.
    assert answers is not None
    return answers
