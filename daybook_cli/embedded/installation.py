"""A whole installation in one process: both servers, the schema, a worker and the board."""

import asyncio
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from daybook.board.serve import PORT, serving
from daybook.client import Client
from daybook.common.garbage import tune_gc
from daybook.common.settings import Settings
from daybook.errors import DaybookError
from daybook_cli.commands.servers import migrate_all
from daybook_cli.embedded.server import persistent_ports
from daybook_cli.embedded.stack import Stack, running
from daybook_cli.output import say
from worker.process import working

_POLL_INTERVAL = 0.5  # seconds


@asynccontextmanager
async def installation(settings: Settings, *, usual_ports: bool = True, erase: bool = False) -> AsyncIterator[Client]:
    """Run in `settings.home`, whatever servers the settings name. A server's death ends the block with its cause."""
    with running(settings.home, settings.jobs, usual_ports=usual_ports, erase=erase) as stack:
        [port] = persistent_ports(stack.home / "board-port.json", [PORT if usual_ports else None])
        settings = replace(
            settings,
            database_url=stack.postgres.url,
            temporal={name: value for name, value in stack.variables.items() if name.startswith("TEMPORAL_")},
            temporal_ui=stack.temporal.ui_url,
            board_url=f"http://127.0.0.1:{port}",
            other_project=None,
        )
        stack.publish(DAYBOOK_BOARD_URL=str(settings.board_url), DAYBOOK_TASK_QUEUE=settings.task_queue)
        async with _watched(stack), Client(settings) as client:
            await migrate_all(settings)
            await client.identity.adopt_queue()  # both servers are the home's own, even if one was erased
            async with serving(client, port=port), working(settings):
                tune_gc()
                yield client


@asynccontextmanager
async def _watched(stack: Stack) -> AsyncIterator[None]:
    """Once a server is dead, the block is cancelled until it has ended: a worker could wait for ever to drain."""
    owner = asyncio.current_task()
    assert owner

    async def watch() -> None:
        while stack.postgres.alive() and stack.temporal.alive():
            await asyncio.sleep(_POLL_INTERVAL)
        while owner.cancel():
            await asyncio.sleep(5)

    watcher = asyncio.create_task(watch())
    try:
        yield
    except (asyncio.CancelledError, Exception):
        stack.check()
        raise
    finally:
        watcher.cancel()


async def until_signal(work: Callable[[], Awaitable[None]]) -> bool:
    """True if Ctrl-C, SIGTERM or SIGHUP ended the work. A second signal cuts the draining short."""
    task, loop, received = asyncio.ensure_future(work()), asyncio.get_running_loop(), list[int]()

    def handle(number: int) -> None:
        task.cancel()
        received.append(number)
        with suppress(OSError):  # after SIGHUP, the terminal is gone
            if not received[1:]:
                say("\nStopping, once the calls in flight are saved. Ctrl-C again does not wait for them.", err=True)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup means it
            loop.add_signal_handler(number, handle, number)
    await asyncio.wait([task])
    if received[1:]:  # the servers have stopped, and what is left of the worker would keep calling them
        signal.signal(received[-1], signal.SIG_DFL)
        signal.raise_signal(received[-1])
    if task.cancelled() or (received and isinstance(task.exception(), DaybookError)):  # Ctrl-C also hits initdb
        return True
    task.result()
    return False
