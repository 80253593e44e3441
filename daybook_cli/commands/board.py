"""board."""

import click

from daybook.board.serve import PORT, serving
from daybook.client import Client
from daybook.common import logs
from daybook.common.garbage import tune_gc
from daybook_cli.commands.servers import stop_signal
from daybook_cli.output import say
from daybook_cli.running import asynchronous


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any but loopback needs DAYBOOK_BOARD_PASSWORD.")
@click.option("--port", type=click.IntRange(0, 65535), default=PORT, show_default=True, help="0 picks a free one.")
@asynchronous
async def board(host: str, port: int) -> None:
    """Serve the board and its API until Ctrl-C or SIGTERM."""
    logs.configure()
    stop = stop_signal()
    async with Client() as client:
        client.check_database_url()  # one that is away may come back, but one that is not named will not
        async with serving(client, host, port) as url:
            tune_gc()
            say(f"The board is at {url}")
            await stop.wait()
