"""Running a long piece of native code so that Ctrl-C ends it. Neither LLVM nor MLIR can be stopped from outside."""

import os
import pickle
import signal
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO, NoReturn, TypeVar

from evofuse_runtime.errors import UserError

T = TypeVar("T")


def in_child_process(work: Callable[[], T]) -> T:
    """What `work` gives or raises, in a copy of this process. Any exception here, as from Ctrl-C, kills the copy."""
    reader, writer = os.pipe()
    child = 0
    with open(reader, "rb") as answers, open(writer, "wb") as replies:
        try:
            child = os.fork()
            if not child:
                answers.close()
                _reply(work, replies)
            replies.close()
            answer = answers.read()
        finally:
            if child:
                with suppress(ProcessLookupError, ChildProcessError):  # The caller may reap its children itself.
                    os.kill(child, signal.SIGKILL)
                    os.waitpid(child, 0)
    if not answer:
        raise UserError("the compiler's process was ended, most likely for lack of memory")
    result, error = pickle.loads(answer)
    if error:
        raise error
    return result


def _reply(work: Callable[[], object], replies: BinaryIO) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what that means.
        try:
            answer = pickle.dumps((work(), None))
        except UserError as error:
            answer = pickle.dumps((None, error))
        except Exception:
            answer = pickle.dumps((None, RuntimeError(traceback.format_exc())))
        replies.write(answer)
        replies.flush()
    finally:
        os._exit(0)
