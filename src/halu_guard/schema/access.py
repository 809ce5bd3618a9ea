"""What the server and its client both know of tokens and addresses."""

import ipaddress
import os
import re

from halu_guard.schema.errors import InputError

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


def is_loopback(host: str) -> bool:
    """Whether it means this machine, whatever any name server says."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
