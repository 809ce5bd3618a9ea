"""Start a Ray that keeps to this machine, or join a cluster."""

import logging
import math
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from halu_guard.schema.errors import InputError, MissingExtraError, first_line

# Ray reads these as it is imported, and its processes inherit them.
_ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_USAGE_DISABLED": "1",
    # Every pool of Ray Data sets off a warning about its own arguments, at the level of an error.
    "RAY_BACKEND_LOG_LEVEL": "fatal",
}
# In spite of its name, this holds on Linux too. Ray then takes loopback as the node's address;
# otherwise it asks for a route to a public DNS server, and listens on every interface.
_ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@contextmanager
def ray_session(address: str | None, workers: int) -> Iterator[None]:
    """Inside, Ray is connected and `sys.stdout` is standard error. A local Ray leaves no file."""
    environment = dict(_ALWAYS)
    if address is None:
        # Loopback is open to the machine's other users, so this run has a token of its own.
        environment |= _ON_LOOPBACK | {"RAY_AUTH_MODE": "token"}
        environment["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    # Ray prints its notices, such as a worker's death, where the reports go.
    with patch.dict(os.environ, environment), redirect_stdout(sys.stderr), ExitStack() as stack:
        try:
            import ray.data
        except ImportError as error:
            raise MissingExtraError("--workers", "ray") from error
        try:
            if address is None:
                _start(stack, workers)
            else:
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except Exception as error:  # Ray raises a dozen unrelated types.
            ray.shutdown()
            cure = "Try again, or leave out --workers" if address is None else "Check --ray-address"
            raise InputError(f"Ray did not start: {first_line(error)}. {cure}.") from error
        stack.callback(ray.shutdown)
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        yield


def _start(stack: ExitStack, workers: int) -> None:
    import ray
    from ray._private import node, ray_constants
    from ray._private.utils import get_num_cpus  # Unlike Python's, it knows a container's share.

    if ray_constants.ENABLE_RAY_CLUSTER:
        raise RuntimeError("it was imported too early to be kept to loopback")
    # The folder holds sockets, whose paths must be short.
    short = "/tmp" if Path("/tmp").is_dir() else None
    folder = stack.enter_context(TemporaryDirectory("", "hg-", short, ignore_cleanup_errors=True))
    # With the dashboard and usage statistics off, Ray would still start the server of both, which
    # asks three clouds' metadata addresses where it runs. No setting prevents that.
    with patch.object(node.Node, "start_api_server"):
        ray.init(
            "local",
            num_cpus=max(workers, math.floor(get_num_cpus())),
            resources={"TPU": 0},  # Ray asks a metadata address about a TPU that it finds.
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
            _temp_dir=folder,
        )
