"""Where a user's Python functions run.

A session hands each call to its `Evaluator` as a `Task` and the genes: arrays with a row for each individual, less
those that the cache knows. `task(genes)` gives the answers, as such arrays too, for any subset of the rows and in any
process. The genes lie in the run's own memory, and are good only until `evaluate` returns.

To spread the calls over other machines, subclass `Spread` with a `submit` that gives a future of `task(part)`, and
pass it as `workers=` to `run`, `resume` or `Session`. Whoever makes an evaluator closes it.
"""

import io
import itertools
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from typing import Any

import numpy as np

from evofuse_runtime.callbacks.tasks import Rows, Stopped, Task
from evofuse_runtime.devices.processor import core_count
from evofuse_runtime.errors import UserError

PARTS_PER_WORKER = 8  # So that a few slow genomes leave no worker idle for long.
LOOK_SECONDS = 0.1
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
)


class Abandoned(BaseException):
    """Is raised within a function whose run must stop. It is no Exception, so that it passes the user's handlers."""


class Evaluator:
    """Runs tasks in this process."""

    may_repeat = True  # Whether it can be asked about a genome again, to see if the answer stays the same.

    def evaluate(self, task: Task, genes: Rows, stopped: Stopped) -> Rows | None:
        """The answers in the order of the genes, or None if the run must stop first."""
        try:
            answers = task(genes, stopped)
        except Abandoned:
            if not stopped():  # It is meant for a run whose function started this one.
                raise
            return None
        return None if stopped() else answers  # The function may have caught it, and made up an answer.

    def close(self) -> None:
        pass


class Spread(Evaluator):
    """Cuts each call into parts for this many workers."""

    def __init__(self, workers: int) -> None:
        self.workers = workers

    def submit(self, task: Task, part: Rows) -> "futures.Future[Rows]":
        raise NotImplementedError

    def abandon(self) -> None:
        """Ends the parts that are still running, after an error or an interrupt. More may be submitted later."""

    def evaluate(self, task: Task, genes: Rows, stopped: Stopped) -> Rows | None:
        count = len(genes[0])
        parts = min(count, self.workers * (1 if task.call.batch else PARTS_PER_WORKER))
        cuts = itertools.pairwise(count * number // parts for number in range(parts + 1))
        pending = [self.submit(task, [rows[start:end].copy() for rows in genes]) for start, end in cuts]
        answers: list[Rows] = []
        try:
            for future in pending:  # In order, so that the first genome to fail is the one that is reported.
                while not futures.wait([future], LOOK_SECONDS).done:
                    if stopped():
                        return None
                if future.exception() and stopped():  # The signal may have reached the workers too.
                    return None
                answers.append(future.result())
        finally:
            if len(answers) < parts:
                self.abandon()
        return [np.concatenate(field) for field in zip(*answers, strict=True)]


def _thread_limits(workers: int) -> dict[str, str]:
    """Gives each worker's numerical libraries a share of the cores, unless the user has set a number."""
    if "OMP_NUM_THREADS" in os.environ:  # The others fall back on it.
        return {}
    return {name: str(max(1, core_count() // workers)) for name in THREAD_VARIABLES if name not in os.environ}


def _end_with(parent: int) -> None:
    """A parent that is killed cannot end its workers, or the programs that they have started."""
    import psutil

    while os.getppid() == parent:
        time.sleep(LOOK_SECONDS)
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    os._exit(1)


def _begin_working(parent: int, prints_to_stderr: bool) -> None:
    """The parent deals with Ctrl-C, and may end a worker at any moment, so no printed line may wait in a buffer."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), name="evofuse parent", daemon=True).start()
    if prints_to_stderr:
        os.dup2(2, 1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)


class Processes(Spread):
    """Workers on this machine. They start with the first call, and can take lambdas and a notebook's functions."""

    executor = None

    def submit(self, task: Task, part: Rows) -> "futures.Future[Rows]":
        return self.call(task, part)

    def call(self, function: Callable[..., Any], *arguments: Any) -> "futures.Future[Any]":
        import loky

        self.executor = self.executor or loky.ProcessPoolExecutor(
            self.workers,
            initializer=_begin_working,
            initargs=(os.getpid(), sys.stdout is sys.stderr),
            env=_thread_limits(self.workers),
        )
        return self.executor.submit(function, *arguments)

    def evaluate(self, task: Task, genes: Rows, stopped: Stopped) -> Rows | None:
        import pickle

        try:
            return super().evaluate(task, genes, stopped)
        except futures.BrokenExecutor as error:
            advice = "it may have crashed or run out of memory: try it without `--workers`"
            raise UserError(f"a worker process ended while it ran {task.name}", help=advice) from error
        except pickle.PicklingError as error:
            advice = 'put it in a file, and name it as `python("file.py:name")`'
            raise UserError(f"{task.name} holds something that cannot be sent to a worker", help=advice) from error

    def abandon(self) -> None:
        self.close()

    def close(self) -> None:
        if self.executor:
            self.executor.shutdown(kill_workers=True)
            self.executor = None
