"""The real libraries load a tiny model from a hub cache that a download left in a bad state."""

import errno
import socket

import pytest
from huggingface_hub import constants
from transformers import AutoModel, BertConfig, BertModel

from halu_guard import ModelError
from halu_guard.models.loading import pretrained

COMMIT = "0" * 40


def load():
    return pretrained(
        "NLI",
        "our/tiny",
        lambda offline: AutoModel.from_pretrained("our/tiny", local_files_only=offline),
    )


@pytest.fixture(autouse=True)
def no_network(monkeypatch, tmp_path):
    def refuse(*_, **__):
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr("time.sleep", lambda _: None)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)


@pytest.fixture
def weights(tmp_path):
    folder = tmp_path / "models--our--tiny"
    config = BertConfig(vocab_size=8, hidden_size=12, num_hidden_layers=1, intermediate_size=4)
    BertModel(config).save_pretrained(folder / "snapshots" / COMMIT)
    (folder / "refs").mkdir()
    (folder / "refs" / "main").write_text(COMMIT)
    return folder / "snapshots" / COMMIT / "model.safetensors"


def test_downloaded_model_needs_no_network(weights):
    assert load().config.hidden_size == 12


def test_no_network_is_named():
    with pytest.raises(ModelError, match="is not downloaded, and the hub cannot be reached"):
        load()


def test_download_that_broke_off_is_named(weights):
    weights.unlink()
    with pytest.raises(ModelError, match=r"partly downloaded|download broke off"):
        load()


def test_weights_that_are_cut_short_name_the_folder_to_delete(weights):
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(ModelError, match=r"cut short\. Delete .*models--our--tiny,"):
        load()


def test_full_disk_is_named():
    def download(offline):
        raise OSError("Can't load the model") from OSError(errno.ENOSPC, "Full")

    with pytest.raises(ModelError, match=r"is full\. Make room, or set HF_HOME"):
        pretrained("NLI", "our/tiny", download)
