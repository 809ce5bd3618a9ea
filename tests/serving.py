"""Servers for the tests, all on loopback. Run as a program, it serves until it is stopped."""

import logging
import socket
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from scripted_detector import ScriptedDetector

from halu_guard import Detector
from halu_guard.schema.deadline import wait_until
from halu_guard.server import Server

PATIENCE = 60


class HeldDetector(ScriptedDetector):
    """A reply with "hold on" in it waits for `release`."""

    def __init__(self, **limits):
        super().__init__()
        if limits:
            Detector.__init__(self, limits=limits)
        self.holding, self.release = [], threading.Event()

    def check_many(self, exchanges):
        (exchange,) = exchanges
        if "hold on" in exchange.response:
            self.holding.append(exchange)
            self.wait()
        return [super().check_many(exchanges)[0].model_copy(update={"id": exchange.id})]

    def wait(self):
        wait_until(self.release.wait)


@contextmanager
def served(detector=None, **options):
    """The server has `detector`, and `http` to ask it with."""
    detector = detector or HeldDetector()
    server = Server(detector, **{"port": 0, "token": "", "concurrency": 4} | options)
    with server, client_of(server.url) as server.http:
        server.detector = detector
        try:
            yield server
        finally:
            detector.release.set()


def client_of(url):
    return httpx.Client(base_url=url, trust_env=False, verify=False, timeout=PATIENCE)


def connect(url):
    return socket.create_connection(("127.0.0.1", httpx.URL(url).port), PATIENCE)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "It never came about."
        time.sleep(0.01)


@contextmanager
def nobody_home():
    """The address of a port that is ours, and on which nothing listens."""
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{taken.getsockname()[1]}"


@contextmanager
def impostor(status, body=b"", **headers):
    """Another program's server. It has the `paths` that it was asked for."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            other.paths.append(self.path)
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(status)
            for name, value in (headers | {"content-length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as other:
        other.paths, other.url = [], f"http://127.0.0.1:{other.server_port}"
        threading.Thread(target=other.serve_forever, args=[0.01]).start()
        try:
            yield other
        finally:
            other.shutdown()


class _HeldUntilInput(HeldDetector):
    def wait(self):
        print("holding", flush=True)
        sys.stdin.readline()


if __name__ == "__main__":
    logging.basicConfig(stream=sys.stdout, format="%(message)s", level=logging.DEBUG)
    Server(_HeldUntilInput(), port=0, token="", concurrency=4).run()
