"""Stopping native code on Ctrl-C, on SIGTERM or at a time.

Python runs a signal's handler only between two of its own instructions, never during a native call. It does write the
signal's number to a pipe at once, though, and a thread that waits at that pipe interrupts the device.
"""

import functools
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

INTERRUPT, TIME = "interrupt", "time"
GRACE_SECONDS = {INTERRUPT: 0.5, TIME: 10.0}
INSISTENCE = 1.0  # A signal this many seconds after the first ends a run that Python code is holding up.
_NO_SIGNAL = b"\0"
_DEFAULT_HANDLERS: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


class _Listener:
    def __init__(self) -> None:
        self.active: Interrupts | None = None
        self.outlet, self.inlet = os.pipe()
        self.caught_up = threading.Event()
        os.set_blocking(self.inlet, False)
        threading.Thread(target=self._listen, name="evofuse signals", daemon=True).start()

    def _listen(self) -> None:
        while received := os.read(self.outlet, 64):
            self._pass_on(received.replace(_NO_SIGNAL, b""))
            if _NO_SIGNAL in received:
                self.caught_up.set()

    def catch_up(self) -> None:
        """Waits until all that is in the pipe has been passed on."""
        self.caught_up.clear()
        os.write(self.inlet, _NO_SIGNAL)
        self.caught_up.wait()

    def _pass_on(self, received: bytes) -> None:
        if interrupts := self.active:
            if any(number in interrupts.signals for number in received):
                interrupts.stop(INTERRUPT)
            if interrupts.earlier_inlet >= 0:  # An event loop was listening before us.
                with suppress(OSError):
                    os.write(interrupts.earlier_inlet, received)


_listener = functools.cache(_Listener)
_forking = threading.local()


def _active() -> "Interrupts | None":
    return _listener().active if _listener.cache_info().currsize else None


def _before_fork() -> None:
    """During a run, signals wait until the child has its own handlers."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _DEFAULT_HANDLERS if _active() else ())


def _after_fork() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _in_child() -> None:
    """A child is no part of the run. With its handlers, a pool's SIGTERM would stop the run and not the child."""
    while interrupts := _active():
        interrupts.release_signals()
    _listener.cache_clear()  # Its thread was left behind.
    _after_fork()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)


def _is_free(number: signal.Signals) -> bool:
    """Whether this thread can handle the signal, and the application has no handler of its own."""
    in_main = threading.current_thread() is threading.main_thread()
    return in_main and signal.getsignal(number) == _DEFAULT_HANDLERS[number]


@contextmanager
def sigterm_as_ctrl_c() -> Iterator[None]:
    if is_free := _is_free(signal.SIGTERM):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        if is_free:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


class Interrupts:
    """Within a `with` block, calls `interrupt` when the run must stop. `reason` then says why.

    It takes over only those of `signals` for which the application has no handler of its own.
    """

    def __init__(self, interrupt: Callable[[], None], signals: tuple[signal.Signals, ...]) -> None:
        self.interrupt = interrupt
        self.reason: str | None = None
        self.stopped_at = 0.0
        self.deadline: float | None = None
        self.lock = threading.RLock()
        self.timers: list[threading.Timer] = []
        self.earlier_inlet, self.is_set = -1, True
        self.signals = list(filter(_is_free, signals))

    def __enter__(self) -> Self:
        if self.signals:
            self.listener = _listener()
            for number in self.signals:
                signal.signal(number, self._handle)
            self.earlier_inlet = signal.set_wakeup_fd(self.listener.inlet, warn_on_full_buffer=False)
            self.restored_inlet = self.earlier_inlet
            self.outer, self.listener.active = self.listener.active, self
            if self.earlier_inlet == self.listener.inlet:
                self.earlier_inlet = -1
        return self

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.is_set = False
        self._cancel_timers()
        if self.signals:
            if self.earlier_inlet >= 0:
                signal.set_wakeup_fd(self.restored_inlet)  # First, so that nothing more enters the pipe.
                self.listener.catch_up()
            self.release_signals()

    def release_signals(self) -> None:
        signal.set_wakeup_fd(self.restored_inlet)
        self.listener.active = self.outer
        for number in self.signals:
            signal.signal(number, _DEFAULT_HANDLERS[number])
        self.signals = []

    def _handle(self, *_: Any) -> None:
        if self.reason == INTERRUPT and time.monotonic() > self.stopped_at + INSISTENCE:
            raise KeyboardInterrupt
        self.stop(INTERRUPT)

    def stop(self, reason: str) -> None:
        """Each reason interrupts once, so that a late echo of it cannot cut off the end of the run."""
        with self.lock:
            if self.is_set and self.reason not in (reason, INTERRUPT):
                self.reason, self.stopped_at = reason, time.monotonic()
                self.interrupt()

    def stop_after(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds
        self._after(seconds, lambda: self.stop(TIME))

    def allow_ending(self, clear_fault: Callable[[], None]) -> None:
        """Lets the device run what follows the loop: once the run must stop, only for a moment of grace."""
        self._cancel_timers()
        with self.lock:
            if self.reason:
                clear_fault()
                self._after(GRACE_SECONDS[self.reason], self._cut_off)
            elif self.deadline is not None:
                self._after(self.deadline - time.monotonic() + GRACE_SECONDS[TIME], self._cut_off)

    def _cut_off(self) -> None:
        with self.lock:
            if self.is_set:
                self.reason = self.reason or TIME
                self.interrupt()

    def _cancel_timers(self) -> None:
        while self.timers:
            (timer := self.timers.pop()).cancel()
            timer.join()

    def _after(self, seconds: float, action: Callable[[], None]) -> None:
        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), action)
        timer.daemon = True
        self.timers.append(timer)
        timer.start()
