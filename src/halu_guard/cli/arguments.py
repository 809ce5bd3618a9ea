"""From a command's options to the arguments of `Detector`."""

from collections.abc import Mapping
from typing import Any

from halu_guard.cli.facts_files import read_facts
from halu_guard.cli.options import given, pairs
from halu_guard.cli.reviewer_options import reviewer_at

_AS_GIVEN = "preset threshold calibration dialogue cache device proxy nli amr".split()
_REVIEWER = "reviewer reviewer_model reviewer_timeout reviewer_option".split()


def detector_arguments(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are set. `options` are a command's `locals()`, and it need not have them all."""
    return given(
        **{name: options.get(name) for name in _AS_GIVEN},
        limits=pairs("--limit", options.get("limit")) or None,
        facts=read_facts(options.get("facts")),
        reviewer=reviewer_at(*map(options.get, _REVIEWER)),
    )
