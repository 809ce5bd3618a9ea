"""Read logs as people have them, as a stream: files to rows, and rows to exchanges."""

from halu_guard.audit.logs.columns import Columns
from halu_guard.audit.logs.exchanges import read_exchanges
from halu_guard.audit.logs.files import STDIN, read_lines
from halu_guard.audit.logs.line import Line

__all__ = ["STDIN", "Columns", "Line", "read_exchanges", "read_lines"]
