"""The HTTP service: one detector for many programs."""

from halu_guard.schema.errors import MissingExtraError

try:
    from halu_guard.server.running import Server
except ModuleNotFoundError as error:
    raise MissingExtraError("The server", "server") from error

__all__ = ["Server"]
