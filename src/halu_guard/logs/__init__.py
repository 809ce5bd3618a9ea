"""Read logs as people have them, as a stream."""

from halu_guard.logs.lines import STDIN, Line, read_lines

__all__ = ["STDIN", "Line", "read_lines"]
