"""Start the server, load its models, and stop it without losing a request."""

import asyncio
import ctypes
import logging
import platform
import signal
import socket
import threading
from contextlib import suppress
from typing import Self

import uvicorn

from halu_guard.detector import Detector
from halu_guard.schema.access import read_token
from halu_guard.schema.errors import InputError, ServerError, name_of
from halu_guard.schema.exchange import Exchange
from halu_guard.server.access import listen
from halu_guard.server.app import create_app
from halu_guard.server.queue import Queue
from halu_guard.server.service import Service

_M_ARENA_MAX = -8

_log = logging.getLogger("halu_guard.server")


class Server:
    """Serves one detector over HTTP, once. Call `run`, or use it in a `with` block.

    Args:
        host: The address to listen on. Any but loopback needs a token.
        port: With 0, a free one is picked; see `url`.
        token: What clients must send. By default, the environment's HALU_GUARD_TOKEN.
        queue: How many requests may wait or run. One more is refused with 429.
        concurrency: How many checks run at once, and can share the models' batches. By default
            2 on a CPU, where larger batches gain nothing, and 8 on a GPU.
    """

    def __init__(
        self,
        detector: Detector,
        *,
        host: str = "127.0.0.1",
        port: int = 8000,
        token: str | None = None,
        queue: int = 128,
        concurrency: int | None = None,
    ) -> None:
        if not isinstance(detector, Detector):
            raise InputError(f'"detector" must be a Detector, got {name_of(detector)}.')
        if type(port) is not int or not 0 <= port < 2**16:
            raise InputError(f'"port" must be a whole number from 0 to 65535, got {port!r}.')
        counts = [queue] if concurrency is None else [queue, concurrency]
        if not all(type(count) is int and count > 0 for count in counts):
            raise InputError('"queue" and "concurrency" must be whole numbers from 1.')
        token = read_token(token)
        self._detector, self._queue, self._concurrency = detector, Queue(queue), concurrency
        app = create_app(Service(detector, self._queue, token))
        # uvicorn's log of requests would hold whatever a client put into the path.
        config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none")
        self._http, self._ended = uvicorn.Server(config), threading.Event()
        self._listener = listen(host, port, token)
        address, port, *_ = self._listener.getsockname()
        is_v6 = self._listener.family == socket.AF_INET6
        self.url = f"http://[{address}]:{port}" if is_v6 else f"http://{address}:{port}"

    def run(self) -> None:
        """Serve until SIGTERM or Ctrl-C, then finish the requests in hand. For the main thread."""
        _share_one_heap()
        before = signal.signal(signal.SIGTERM, _interrupt)
        try:
            with suppress(KeyboardInterrupt), self:
                while not self._ended.wait(1):  # On Windows, Ctrl-C ends no endless wait.
                    pass
                raise ServerError("The server stopped by itself. Its log says why.")
        finally:
            signal.signal(signal.SIGTERM, before)

    def __enter__(self) -> Self:
        """Answer in a thread of its own, and return once the models are loaded."""
        threading.Thread(target=self._serve, name="halu-guard-server", daemon=True).start()
        try:
            _log.info("Listening on %s. Loading the models.", self.url)
            self._detector.load()
            # What the first check would import and set up.
            self._detector.prepare(Exchange.parse({"response": "", "sources": ["It is ready."]}))
            concurrency = self._concurrency or (2 if self._detector.device == "cpu" else 8)
        except BaseException:
            self._queue.give_up()
            self.__exit__()
            raise
        self._queue.open(concurrency)
        _log.info("Ready.")
        return self

    def __exit__(self, *_: object) -> None:
        """Take no new request, and wait for those in hand."""
        _log.info("Stopping. Requests in hand: %d.", self._queue.held)
        self._http.should_exit = True
        self._ended.wait()

    def _serve(self) -> None:
        async def serve() -> None:
            await self._http.serve([self._listener])
            await self._queue.close()

        try:
            with self._listener:
                asyncio.run(serve())
        finally:
            self._ended.set()


def _share_one_heap() -> None:
    """glibc gives each thread a heap, which keeps all that its largest batch once took."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _interrupt(*_: object) -> None:
    """As Ctrl-C does, this also ends the loading of models. A second SIGTERM cuts nothing short."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt
