"""Where the examples get their LLM: a hosted one, or a small one served on this machine."""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

LOCAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_HOST = "127.0.0.1"
_START_SECONDS = 300


@dataclass(frozen=True)
class Endpoint:
    """An OpenAI-compatible server. A `url` of None is OpenAI's own."""

    model: str
    url: str | None
    key: str = "none"


@contextmanager
def chosen_llm(description: str | None) -> Iterator[Endpoint]:
    """The LLM that the command line names, or else the local one."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", help="a hosted model; its key is read from OPENAI_API_KEY")
    parser.add_argument("--base-url", help="any OpenAI-compatible server, with --model")
    options = parser.parse_args()
    key = os.environ.get("OPENAI_API_KEY")
    if options.base_url and not options.model:
        parser.error("--base-url needs --model.")
    if options.model and not (key or options.base_url):
        parser.error("Set OPENAI_API_KEY, or name a server with --base-url.")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if options.model:
        yield Endpoint(options.model, options.base_url, key or "none")
    else:
        with local_server() as endpoint:
            yield endpoint


@contextmanager
def local_server() -> Iterator[Endpoint]:
    """Run `transformers serve` on loopback for as long as the block lasts."""
    with socket.socket() as probe:
        probe.bind((_HOST, 0))
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", LOCAL_MODEL]
    command += ["--host", _HOST, "--port", str(port), "--dtype", "float32"]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as run,
    ):
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _is_up(port):
                if run.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    sys.exit(f"{log.read()}\nThe local LLM did not start. Run `make setup`.")
                time.sleep(0.3)
            yield Endpoint(LOCAL_MODEL, f"http://{_HOST}:{port}/v1")
        finally:
            run.terminate()


def _is_up(port: int) -> bool:
    connection = HTTPConnection(_HOST, port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
