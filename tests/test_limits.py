import gzip
import json
import subprocess
import sys

import pytest

from halu_guard import Detector, Exchange, InputError
from halu_guard.schema.limits import Limits

# The caps leave no room for a model, nor for the longest row.
CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (300 << 20, 300 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
import sys
from halu_guard.cli import main
try:
    main()
finally:
    assert "torch" not in sys.modules
"""
SAID = {"role": "user", "content": "Hi."}
PAST = [
    ("reply", {"response": "a" * 100_001}),
    ("reply", {"samples": ["a" * 100_001]}),
    ("sources", {"sources": ["a" * 1_000_001] * 2}),
    ("sources", {"samples": ["a" * 100_000] * 21}),
    ("history", {"prompt": "a" * 4_000_000, "history": [SAID]}),
    ("items", {"sources": [""] * 10_001}),
    ("items", {"history": [SAID] * 10_001}),
    ("nesting", {"sources": ['{"a":' * 65 + "1" + "}" * 65]}),
    ("nesting", {"history": [{"role": "tool", "content": "[" * 100}]}),
]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux holds a process to these caps.")
def test_each_limit_refuses_its_row_under_caps_on_memory_and_time(tmp_path):
    rows = [json.dumps({"response": "It is big."} | row) for _, row in PAST]
    rows += [json.dumps({"messages": [SAID] * 10_001}), '{"a":' * 1_000_000, '{"response": "']
    log = tmp_path / "log.jsonl.gz"
    endless = gzip.compress(b"a" * 10_000_000) * 40
    last = gzip.compress(b'"}\n{"response": 1}\n')
    log.write_bytes(gzip.compress("\n".join(rows).encode()) + endless + last)
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, "check", log, "--json"], capture_output=True, text=True
    )
    *refusals, after = [json.loads(line)["error"] for line in result.stdout.splitlines()]
    names = [*(name for name, _ in PAST), "items", "nesting", "row"]
    for name, error in zip(names, refusals, strict=True):
        assert error["code"] == "bad_input" and f"--limit {name}=N" in error["message"]
    assert "line 13" in after["message"]
    assert result.returncode == 2 and "Traceback" not in result.stderr


@pytest.mark.parametrize(("name", "row"), PAST, ids=[name for name, _ in PAST])
def test_check_refuses_what_is_past_a_limit_until_that_is_raised(name, row):
    row = {"response": "It is big."} | row
    with pytest.raises(InputError, match=f'{{"{name}": N}}'):
        Detector(nli="./absent").check(**row)
    exchange = Exchange.parse(row)
    assert Limits.parse({name: getattr(Limits(), name) * 2}).enforce(exchange) is exchange


def test_lowered_limit_holds_on_every_way_in():
    detector = Detector(limits={"reply": 5, "items": 2})
    assert "the limit is 5" in detector.check_many([{"response": "It is big."}])[0].error.message
    with pytest.raises(InputError, match="3 messages"):
        detector.check_conversation([SAID] * 3)


def test_hundred_pages_and_a_thousand_turns_fit():
    turn = [SAID, {"role": "assistant", "content": "Word [1]. " * 300}]
    exchange = Exchange(response="Yes.", sources=["[1] Word. " * 300 * 100], history=turn * 1000)
    assert Limits().enforce(exchange) is exchange


def test_brackets_inside_texts_are_not_nesting():
    assert not Limits().is_too_deep(json.dumps({"a": '"[' * 500}))


def test_object_too_deep_for_python_is_our_own_error():
    record = {}
    for _ in range(5000):
        record = {"a": record}
    with pytest.raises(InputError, match="nested too deeply"):
        Detector().check("It is big.", sources=[record])


@pytest.mark.parametrize("limits", [{"replies": 1}, {"reply": 0}, {"reply": "big"}, 5])
def test_wrong_limit_is_refused(limits):
    with pytest.raises(InputError, match="reply"):
        Detector(limits=limits)
