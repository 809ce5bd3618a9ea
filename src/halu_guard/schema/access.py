"""What the server and its client both know of tokens and addresses."""

import ipaddress
import os
import re
from typing import TYPE_CHECKING

from halu_guard.schema.errors import InputError

if TYPE_CHECKING:
    import httpx

TOKEN_VARIABLE = "HALU_GUARD_TOKEN"


def read_token(given: str | None) -> str | None:
    """The token that was given, or else the environment's. An empty one is none."""
    token = os.environ.get(TOKEN_VARIABLE, "") if given is None else given
    # One that was read from a file often ends in a line break.
    if not (isinstance(token, str) and re.fullmatch(r"[!-~]*", token.strip())):
        raise InputError(
            "The token must be a text of ASCII letters, digits and marks, without spaces. "
            "Make one with: openssl rand -hex 32"
        )
    return token.strip() or None


def http_address(url: str) -> "httpx.URL | None":
    """None unless it names a host to ask by HTTP, and has no password for an error to show."""
    # `import halu_guard` need not wait for httpx.
    import httpx

    try:
        address = httpx.URL(url)
    except (httpx.InvalidURL, TypeError):
        return None
    has_host = address.host and 0 <= (address.port or 0) < 2**16
    is_http = address.scheme in ("http", "https")
    return address if is_http and has_host and not address.userinfo else None


def is_loopback(host: str) -> bool:
    """Whether it means this machine, whatever any name server says."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
