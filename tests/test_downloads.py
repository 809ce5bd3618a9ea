"""A model is whole or it is unavailable. The real libraries fetch tiny models from a local hub."""

import errno
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import spacy
from huggingface_hub import constants, snapshot_download
from tiny_models import JOBS, Hub, contents, numbers, save_model
from transformers import BertConfig, BertModel

from halu_guard import ModelError
from halu_guard.models import hub as client
from halu_guard.models import loading
from halu_guard.models.pipeline import Pipeline
from halu_guard.schema.settings import PRESETS, resolve

NAME = "our/tiny"
FAULTS = {
    "missing": lambda file: file.unlink(),
    "empty": lambda file: file.write_bytes(b""),
    "cut short": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "zeros at its end": lambda file: file.write_bytes(file.read_bytes()[:-8] + bytes(8)),
}


class Forgetful(dict):
    def __contains__(self, key):
        return False


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    """An empty cache, and a process that loads a model anew each time."""
    with Hub() as server:
        template = f"{server.url}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(loading, "_loaded", Forgetful())
        monkeypatch.setattr("time.sleep", lambda _: None)
        yield server
        server.shutdown()


def pin(monkeypatch, commit):
    listing = client.ask_listing(NAME, commit)
    monkeypatch.setattr(client, "pins", lambda: {NAME: listing})


def snapshot(tmp_path):
    (folder,) = tmp_path.glob("cache/models--*/snapshots/*")
    return folder


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("fault", FAULTS)
def test_any_faulty_file_of_a_default_model_is_refused_offline_and_mended_online(
    hub, tmp_path, monkeypatch, job, fault
):
    model = save_model(job, tmp_path / "model")
    pin(monkeypatch, hub.push(model))
    right = numbers(job, NAME)
    for path in contents(model):
        FAULTS[fault](snapshot(tmp_path) / path)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(ModelError, match=r"HF_HUB_OFFLINE is set\. Run `halu-guard download`"):
            numbers(job, NAME)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        assert numbers(job, NAME) == right
        assert contents(snapshot(tmp_path)) == contents(model)


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("fault", ["missing", "cut short", "zeros at its end"])
@pytest.mark.parametrize("by_us", [True, False])
def test_faulty_file_of_any_other_model_changes_no_number(
    hub, tmp_path, monkeypatch, job, fault, by_us
):
    model = save_model(job, tmp_path / "model")
    hub.push(model)
    right = numbers(job, model)
    for path in contents(model):
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        numbers(job, NAME) if by_us else snapshot_download(NAME)
        FAULTS[fault](snapshot(tmp_path) / path)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        with suppress(ModelError):
            assert numbers(job, NAME) == right, path
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        assert numbers(job, NAME) == right, path


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("fault", ["missing", "empty", "cut short"])
def test_faulty_file_in_a_folder_changes_no_number(hub, tmp_path, job, fault):
    model = save_model(job, tmp_path / "model")
    right = numbers(job, model)
    for path, content in contents(model).items():
        FAULTS[fault](model / path)
        try:
            assert numbers(job, model) == right, path
        except ModelError as error:
            assert "does not hold a usable" in str(error)
        (model / path).write_bytes(content)
    assert not hub.asked


def test_classifier_without_its_head_is_not_given_a_random_one(tmp_path):
    model = save_model("nli", tmp_path / "model")
    BertModel(BertConfig.from_pretrained(model)).save_pretrained(model)
    with pytest.raises(ModelError, match="no weights for classifier"):
        numbers("nli", model)


def test_damaged_file_that_outlives_its_link_is_downloaded_again(hub, tmp_path):
    hub.push(save_model("nli", tmp_path / "model"))
    right = numbers("nli", NAME)
    for fault in "zeros at its end", "missing":
        FAULTS[fault](snapshot(tmp_path) / "model.safetensors")
    assert numbers("nli", NAME) == right


def test_default_model_stays_at_its_commit_when_its_branch_moves(hub, tmp_path, monkeypatch):
    old, new = (save_model("nli", tmp_path / str(seed), seed) for seed in (0, 1))
    pin(monkeypatch, hub.push(old))
    hub.push(new)
    snapshot_download(NAME)
    assert numbers("nli", NAME) == numbers("nli", old) != numbers("nli", new)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("language", ["en", "zh", "other"])
def test_every_default_model_is_pinned(preset, language):
    settings = resolve(preset, {}).for_language(language)
    values = (one for _, value in settings for one in (value if type(value) is tuple else [value]))
    names = {value for value in values if isinstance(value, str) and "/" in value}
    assert len(names) >= 3 and names <= client.pins().keys()


@pytest.mark.parametrize("by_us", [True, False])
def test_downloaded_models_load_without_a_word_to_the_hub(hub, tmp_path, by_us):
    for job in JOBS:
        hub.push(save_model(job, tmp_path / job))
        numbers(job, f"our/{job}") if by_us else snapshot_download(f"our/{job}")
    hub.asked.clear()
    # A new process, since the hub's client introduces itself only once in each.
    code = "from tiny_models import *\nfor job in JOBS: numbers(job, f'our/{job}')"
    others = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    own = {"HF_ENDPOINT": hub.url, "HF_HOME": tmp_path, "HF_HUB_CACHE": tmp_path / "cache"}
    folder = Path(__file__).parent
    subprocess.run([sys.executable, "-c", code], env=others | own, cwd=folder, check=True)
    assert hub.asked == []


@pytest.mark.parametrize("job", JOBS)
def test_cache_does_not_answer_for_the_model_that_a_folder_held_before(tmp_path, monkeypatch, job):
    monkeypatch.setattr(loading, "_loaded", {})
    before = numbers(job, save_model(job, tmp_path / "model"), tmp_path / "outputs")
    after = numbers(job, save_model(job, tmp_path / "model", seed=1), tmp_path / "outputs")
    assert before != after == numbers(job, save_model(job, tmp_path / "copy", seed=1))


@pytest.mark.parametrize(
    ("status", "cure"), [(429, "too many requests"), (503, "later"), (404, "Check the name")]
)
@pytest.mark.parametrize("is_pinned", [True, False])
def test_refusal_of_the_hub_is_named(hub, tmp_path, monkeypatch, status, cure, is_pinned):
    commit = hub.push(save_model("nli", tmp_path / "model"))
    if is_pinned:
        pin(monkeypatch, commit)
    hub.status = status
    with pytest.raises(ModelError, match=f"status {status}.*{cure}"):
        numbers("nli", NAME)


def test_no_network_is_named(monkeypatch):
    def refuse(*_, **__):
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    with pytest.raises(ModelError, match="is not downloaded, and the hub cannot be reached"):
        numbers("nli", NAME)


def test_full_disk_is_named(hub, tmp_path, monkeypatch):
    def download(*_, **__):
        raise OSError("Can't load the model") from OSError(errno.ENOSPC, "Full")

    hub.push(save_model("nli", tmp_path / "model"))
    monkeypatch.setattr(client, "hf_hub_download", download)
    with pytest.raises(ModelError, match=r"is full\. Make room, or set HF_HOME"):
        numbers("nli", NAME)


def test_pipeline_that_is_not_installed_is_whole_from_the_hub_or_blank(hub, tmp_path, monkeypatch):
    hub.push(next(spacy.util.get_package_path("en_core_web_sm").glob("*/config.cfg")).parent)
    monkeypatch.setattr(spacy.util, "is_package", lambda name: False)
    for status in 404, 200:
        hub.status = status
        found = Pipeline()
        assert found.has_parser == (status == 200)
        assert [one.text for one in found.parse(["We met Marie Curie"])[0].ents] == ["Marie Curie"]
    FAULTS["missing"](snapshot(tmp_path) / "ner" / "model")
    hub.status = 404
    with pytest.raises(ModelError, match="only partly downloaded"):
        Pipeline()
