"""Stands before PostgreSQL, to lose the answers to commits or to make the server seem frozen."""

import asyncio
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

_COMMITS = (b"commit\0", b"COMMIT;\0")  # daybook's own, and the SQL output's


class Relay:
    def __init__(self, database_url):
        self.url, self._port = database_url, urlsplit(database_url).port
        self.armed = 0  # how many commits are still to go through and have their connection cut before the answer
        self.on_cut = lambda: None
        self.flowing = asyncio.Event()  # while it is clear, nothing is passed on
        self.flowing.set()

    @asynccontextmanager
    async def running(self):
        """From now on, `url` leads through the relay."""
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = self.url.replace(f":{self._port}/", f":{server.sockets[0].getsockname()[1]}/")
        try:
            yield self
        finally:
            server.close()

    async def _serve(self, reader, writer):
        with suppress(OSError, asyncio.CancelledError):  # Python 3.11 logs a handler that is cancelled at the end
            theirs, to_them = await asyncio.open_connection("127.0.0.1", self._port)
            cut = asyncio.Event()
            await asyncio.gather(self._pipe(reader, to_them, cut, True), self._pipe(theirs, writer, cut, False))
        writer.close()

    async def _pipe(self, reader, writer, cut, inbound):
        with suppress(OSError):
            while (data := await reader.read(1 << 16)) and (inbound or not cut.is_set()):
                await self.flowing.wait()
                if inbound and self.armed and data.endswith(_COMMITS):
                    self.armed -= 1
                    self.on_cut()
                    cut.set()
                writer.write(data)
        writer.close()
