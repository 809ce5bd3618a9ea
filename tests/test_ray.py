import ipaddress
import json
import os
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest

from halu_guard import MissingExtraError
from halu_guard.audit import parallel
from halu_guard.audit.checking import check_lines
from halu_guard.audit.logs import Line, read_exchanges


def addresses(processes):
    found = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            for socket in process.net_connections("inet"):
                found |= {(socket.status, end.ip) for end in (socket.laddr, socket.raddr) if end}
    return found


def command_of(process):
    with suppress(psutil.NoSuchProcess):
        return " ".join(process.cmdline())
    return ""


def rounded(text):
    """Another number of threads may add up in another order."""
    return json.loads(text, parse_float=lambda number: pytest.approx(float(number), abs=0.02))


@pytest.fixture(scope="module")
def run(tmp_path_factory, town, detector):
    """One run over a folder on a local Ray, in which a busy worker is killed."""
    detector.load()  # With the models on the disk, nothing needs the network.
    folder = tmp_path_factory.mktemp("logs")
    rows = [{"response": f"It had {n},200 residents.", "sources": [town]} for n in range(40, 56)]
    rows[3]["response"] += " \ud800"
    (folder / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows) + "{\n")
    (folder / "b.csv").write_text("answer,context\nIt opens at 9 am.,It opens at 8 am.\n")
    command = [sys.executable, "-m", "halu_guard", "check", folder, "--json", "--workers", "2"]
    # Ray's workers give way to every other process, and would starve on a busy machine.
    env = os.environ | {"RAY_worker_niceness": "0"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with psutil.Popen(command, env=env, text=True, **pipes) as driver:
        first = driver.stdout.readline()
        started = driver.children(recursive=True)
        commands = {process: command_of(process) for process in started}
        sockets = addresses([driver, *started])
        busy = [
            one for one in started if "MapWorker" in commands[one] and "submit" in commands[one]
        ]
        assert busy, commands.values() if first else driver.stderr.read()
        busy[0].kill()
        out, err = first + driver.stdout.read(), driver.stderr.read()
    left = psutil.wait_procs(started, timeout=20)[1]
    return SimpleNamespace(
        folder=folder,
        out=out,
        err=err,
        status=driver.returncode,
        sockets=sockets,
        commands=commands,
        left=left,
    )


def test_reports_are_those_of_one_process_though_a_worker_was_killed(run, detector):
    alone = [report.model_dump() for _, report in check_lines(detector, read_exchanges(run.folder))]
    assert len(alone) == 18
    assert list(map(rounded, run.out.splitlines())) == json.loads(json.dumps(alone))
    assert run.status == 2 and "a.jsonl, line 17: not valid JSON" in run.err


def test_local_ray_keeps_to_loopback_and_has_no_dashboard(run):
    assert any(status == psutil.CONN_LISTEN for status, _ in run.sockets)
    for _, address in run.sockets:
        assert ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback
    assert not any("dashboard.py" in command for command in run.commands.values())


def test_local_ray_ends_with_the_run(run):
    assert [one for one in run.left if command_of(one)] == []


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray.data", None)
    with pytest.raises(MissingExtraError, match=r"\[ray\]"):
        next(parallel.check_on_ray({}, 2, None, iter([Line("log", {})])))


def test_rounds_hold_every_row_once(monkeypatch):
    monkeypatch.setattr(parallel, "_ROUND_BYTES", 1000)
    lines = [Line("log", "a" * size) for size in (1, 1000, 1, 2, 3, 4)]
    rounds = list(parallel._rounds(iter(lines), 3))
    assert list(map(len, rounds)) == [2, 3, 1]
    assert [Line(**json.loads(row)) for rows in rounds for row in rows] == lines


@pytest.mark.parametrize(
    ("nodes", "workers", "share"),
    [
        ([{"CPU": 16}], 4, (4, 0)),
        ([{"CPU": 6}, {"CPU": 6}, {}], 3, (3, 0)),
        ([{"CPU": 2}], 8, (1, 0)),
        ([{"CPU": 64}, {"CPU": 6, "GPU": 1}], 3, (2, 0.3333)),
    ],
)
def test_every_worker_finds_room(nodes, workers, share):
    assert parallel.shares(nodes, workers) == share
