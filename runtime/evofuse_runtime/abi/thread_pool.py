"""The names by which the runtime and a CPU experiment's own driver meet."""

# int64 run(arena, scratch, phase, last_generation), on one thread, and int64 work(arena, scratch) on each other.
RUN, WORK = "evofuse_run", "evofuse_work"

MAX_THREADS = 1024

# Compiled files hold these names, so they cannot change.
THREADS = "team.threads"
DISMISSED = "team.dismissed"  # Ends `work`.
PROFILED = "team.profiled"  # Times every generation, and not just a few.
ELAPSED = "team.elapsed"  # The nanoseconds of each launch, over those that were timed.
PAUSED = "team.paused"  # One more than the launch after which `run` left for a Python function, and will go on; or 0.
