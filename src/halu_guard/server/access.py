"""Where the server may listen, and whom it answers."""

import hmac
import socket
from collections.abc import Mapping

from halu_guard.schema.access import TOKEN_VARIABLE, is_loopback
from halu_guard.schema.errors import InputError, first_line
from halu_guard.server.refusals import RefusalError


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """The rule is held against the very address that is bound, not against its name."""
    try:
        # IPv4 first, which is where most clients look for "localhost".
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda one: one[0] != socket.AF_INET)
        if token is None and not is_loopback(str(address[0])):
            raise InputError(
                f'Other machines can reach "{host}", so the server needs a token. Set '
                f"{TOKEN_VARIABLE} to a long secret, or leave out --host."
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f'Cannot listen on "{host}", port {port}: {first_line(error)}. '
            "Choose another --host or --port."
        ) from error
    # asyncio sets this only on sockets that it made. Without it each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def require_access(headers: Mapping[str, str], token: str | None) -> None:
    """With a token, whoever has it. Without one, programs on this machine, but no web page."""
    if token is not None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_same = hmac.compare_digest(given.strip().encode(), token.encode())
        if not (is_same and scheme.lower() == "bearer"):
            message = 'Send the server\'s token in the header "Authorization: Bearer TOKEN".'
            raise RefusalError(401, "unauthorized", message, {"www-authenticate": "Bearer"})
    # A browser names the page that posts. A page whose name was pointed at loopback shows in Host.
    elif "origin" in headers or not is_loopback(_without_port(headers.get("host", ""))):
        message = (
            "Without a token, the server answers only programs that call it localhost or "
            f"127.0.0.1, and no web page. Start it with {TOKEN_VARIABLE} set."
        )
        raise RefusalError(403, "forbidden", message)


def _without_port(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
