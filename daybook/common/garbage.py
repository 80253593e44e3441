"""Python's garbage collector, in a process that keeps running."""

import gc


def tune_gc() -> None:
    """Once started. Tickets make many short-lived objects, and collecting them would keep scanning the modules too."""
    gc.freeze()
    gc.set_threshold(20_000)
