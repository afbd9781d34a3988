"""Stopping native code on Ctrl-C, on SIGTERM or at a time.

Python runs a signal's handler only between two of its own instructions, never during a native call. It does write the
signal's number to a pipe at once, though, and a thread that waits at that pipe interrupts the device.
"""

import functools
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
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


@functools.cache
def _listener(process: int) -> _Listener:
    """One for each process, since a fork leaves threads behind."""
    return _Listener()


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
        in_main = threading.current_thread() is threading.main_thread()
        self.signals = [
            number for number in signals if in_main and signal.getsignal(number) == _DEFAULT_HANDLERS[number]
        ]

    def __enter__(self) -> Self:
        if self.signals:
            self.listener = _listener(os.getpid())
            for number in self.signals:
                signal.signal(number, self._handle)
            self.earlier_inlet = signal.set_wakeup_fd(self.listener.inlet, warn_on_full_buffer=False)
            self.outer, self.listener.active = self.listener.active, self
            self.restored_inlet = self.earlier_inlet
            if self.earlier_inlet == self.listener.inlet:
                self.earlier_inlet = -1
        return self

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.is_set = False
        self._cancel_timers()
        if self.signals:
            signal.set_wakeup_fd(self.restored_inlet)
            if self.earlier_inlet >= 0:
                self.listener.catch_up()
            self.listener.active = self.outer
            for number in self.signals:
                signal.signal(number, _DEFAULT_HANDLERS[number])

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
