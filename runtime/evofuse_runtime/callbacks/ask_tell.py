"""A run turned inside out, for evaluations that happen elsewhere. It waits on a thread of its own."""

import queue
import threading
from collections.abc import Callable
from typing import Any, Self

from evofuse_runtime.callbacks.evaluators import Evaluator
from evofuse_runtime.callbacks.tasks import Rows, Stopped, Task
from evofuse_runtime.errors import UserError
from evofuse_runtime.results.result import Result

Question = tuple[Task, Rows]


class _Relay(Evaluator):
    may_repeat = False

    def __init__(self) -> None:
        self.news: queue.SimpleQueue[Question | Result | BaseException] = queue.SimpleQueue()
        self.answers: queue.SimpleQueue[Rows | None] = queue.SimpleQueue()

    def evaluate(self, task: Task, genes: Rows, stopped: Stopped) -> Rows | None:
        self.news.put((task, genes))
        return self.answers.get()

    def run_to_end(self, run: Callable[[Evaluator], Result]) -> None:
        try:
            self.news.put(run(self))
        except BaseException as error:
            self.news.put(error)


class AskTell:
    """Until it is `done`, `ask` for genomes and `tell` their answers. Then there is a `result`.

    `run` starts the run with the evaluator that it is given. Leaving a `with` block ends the run early.
    """

    def __init__(self, run: Callable[[Evaluator], Result]) -> None:
        self._relay = _Relay()
        self._state: Question | Result | BaseException | None = None
        threading.Thread(target=self._relay.run_to_end, args=(run,), name="evofuse ask and tell", daemon=True).start()
        self._current()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def done(self) -> bool:
        return isinstance(self._current(), Result)

    @property
    def result(self) -> Result:
        if not isinstance(result := self._current(), Result):
            raise UserError("the run is not over, and so has no result", help="`close()` ends it with the best so far")
        return result

    def ask(self) -> Any:
        """Copies of the genomes that need an answer, as a batch. For a `ga.map` of several populations, a tuple."""
        task, genes = self._question()
        arguments = task.arguments([rows.copy() for rows in genes])
        return tuple(arguments) if len(arguments) > 1 else arguments[0]

    def tell(self, answers: Any) -> None:
        """One answer for each genome, in order. Answers that are refused can be told again."""
        task, genes = self._question()
        self._reply(task.accept(answers, len(genes[0])))
        self._current()

    def close(self) -> None:
        while not isinstance(self._state, BaseException) and not self.done:
            self._reply(None)

    def _reply(self, answers: Rows | None) -> None:
        self._state = None
        self._relay.answers.put(answers)

    def _question(self) -> Question:
        if isinstance(question := self._current(), Result):
            raise UserError("the run is over, and has no more to ask", help="loop with `while not search.done:`")
        return question

    def _current(self) -> Question | Result:
        if self._state is None:
            self._state = self._relay.news.get()
        if isinstance(self._state, BaseException):
            raise self._state
        return self._state
