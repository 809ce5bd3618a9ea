"""A list or a number that was kept as the text of one cell."""

import ast
import json
import re
import warnings

from halu_guard.audit.logs.json_rows import loads
from halu_guard.schema.errors import InputError
from halu_guard.schema.limits import Limits

_QUOTED = re.compile(r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\"""", re.DOTALL)
_OPENS_LIST = re.compile(r"""\s*\[\s*['"{]""")
_TRUTH = {"0": 0, "0.0": 0, "0,0": 0, "false": 0, "1": 1, "1.0": 1, "1,0": 1, "true": 1}


def unpack(cell: str, key: str, limits: Limits) -> object:
    """The list or object in a cell, as JSON, Python or NumPy prints it; else the cell itself."""
    text = cell.strip()
    if not text.startswith(("[", "{")):
        return cell
    if limits.is_too_deep(text):
        raise InputError(limits.refusal("nesting", f'"{key}" is nested too deeply'))
    try:
        return loads(text)
    except (ValueError, RecursionError):
        pass
    # NumPy prints no commas, and Python would join its texts into one.
    is_flat = re.fullmatch(r"\[[\s,]*\]", _QUOTED.sub("", text))
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(f"[{','.join(_QUOTED.findall(text))}]" if is_flat else text)
        return json.loads(json.dumps(value))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if _OPENS_LIST.match(text):
            raise InputError(
                f'"{key}" starts as a list, but is cut short or broken. Write it as JSON; '
                "Excel keeps only 32,767 characters of a cell."
            ) from None
        return cell


def truth(cell: str) -> object:
    """1 or 0 however a spreadsheet spells it; else the cell itself."""
    return _TRUTH.get(cell.strip().lower(), cell)
