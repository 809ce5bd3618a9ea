"""Use an installed halu-guard, from outside the checkout. The arguments name its extras."""

import ast
import multiprocessing
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from halu_guard import Detector, RemoteDetector

CHECKOUT = Path(__file__).resolve().parents[1]
DOCUMENT = "The ferry holds 120 people."
QUESTION = "How many people does the ferry hold?"
WRONG = "The ferry holds 450 people."


def has_every_file():
    distribution = metadata.distribution("halu-guard")
    for root in CHECKOUT / "src", CHECKOUT / "integrations":
        for path in root.glob("halu_guard*/**/*"):
            if path.is_file() and path.suffix != ".pyc" and not path.name.startswith("."):
                copy = Path(distribution.locate_file(path.relative_to(root)))
                assert copy.is_file(), f"{path} was not installed."


def declares_what_it_imports():
    """Borrowed dependencies would hide one that pyproject.toml lacks."""
    declared = {_canonical(line) for line in metadata.requires("halu-guard")} | {"halu-guard"}
    providers = metadata.packages_distributions()
    for path in (CHECKOUT / "src").rglob("*.py"):
        for module in _imports(path) & providers.keys() - sys.stdlib_module_names:
            names = set(map(_canonical, providers[module]))
            assert names & declared, f"{path} imports {module}; add it to pyproject.toml."


def _canonical(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def _imports(path):
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names.append(node.module or "")
    return {name.partition(".")[0] for name in names}


def core():
    report = Detector().check(WRONG, prompt=QUESTION, sources=[DOCUMENT])
    assert report.kind == "contradicts_source" and report.calibrated, report
    assert "<mark>450" in report._repr_html_()


def forked():
    """Older releases of torch need other care after a fork."""
    child = multiprocessing.get_context("fork").Process(target=core)
    child.start()
    child.join(300)
    child.kill()
    assert child.exitcode == 0, "The check failed or hung in a forked process."


def langchain():
    from langchain_core.language_models import FakeListChatModel

    from halu_guard_langchain import GuardedChatModel

    model = GuardedChatModel(FakeListChatModel(responses=[WRONG, DOCUMENT]))
    reply = model.invoke(f"Context: {DOCUMENT}\n\nQuestion: {QUESTION}")
    assert reply.text == DOCUMENT, reply


def llama_index():
    from halu_guard_llama_index import HallucinationEvaluator

    result = HallucinationEvaluator().evaluate(QUESTION, WRONG, [DOCUMENT])
    assert result.passing is False and not result.invalid_result, result


def server():
    """The "fast" preset loads soonest. A check that comes before then waits for it."""
    import httpx

    command = [Path(sys.executable).with_name("halu-guard"), "serve", "--port", "0"]
    options = ["--preset", "fast", "--token", "a-token"]
    with subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            url = re.search(r"http://[\d.]+:\d+", line)
            assert url, line
            remote = RemoteDetector(url[0], token="a-token", timeout=300)
            report = remote.check(WRONG, prompt=QUESTION, sources=[DOCUMENT])
            assert report.flagged and report.detector.startswith("fast"), report
            assert httpx.get(f"{url[0]}/openapi.json", trust_env=False).is_success
        finally:
            process.terminate()
            _, log = process.communicate()
    assert process.returncode == 0 and "ferry" not in log, log


def ran_the_installed_code():
    for name, module in list(sys.modules.items()):
        if name.startswith("halu_guard") and "." not in name:
            assert Path(module.__file__).is_relative_to(sys.prefix), module


if __name__ == "__main__":
    by_extra = {"langchain": langchain, "llama-index": llama_index, "server": server}
    extras = [by_extra[name] for name in sys.argv[1:]]
    steps = has_every_file, declares_what_it_imports, core, forked
    for step in *steps, *extras, ran_the_installed_code:
        step()
        print("ok:", step.__name__.replace("_", " "))
