"""Models of a few kilobytes in the real libraries' formats, and a hub on loopback to serve them."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import torch
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    BertModel,
    BertTokenizer,
    GPT2Config,
    GPT2LMHeadModel,
)

from halu_guard.models.cache import OutputCache
from halu_guard.models.embedder import Embedder
from halu_guard.models.nli import NliModel
from halu_guard.models.proxy import ProxyModel

JOBS = ("nli", "embedder", "proxy")
TEXT = "The ferry holds many people and leaves at nine"
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *TEXT.split()]


def save_model(job, folder, seed=0):
    """Letter case, the length limit and the pooling all differ from the libraries' defaults."""
    torch.manual_seed(seed)
    sizes = {"vocab_size": len(WORDS), "num_hidden_layers": 1, "initializer_range": 0.3}
    sizes |= {"hidden_size": 8, "num_attention_heads": 2}
    labels = dict(enumerate(["entailment", "neutral", "contradiction"]))
    bert = BertConfig(**sizes, intermediate_size=8, id2label=labels)
    if job == "proxy":
        model = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=2, eos_token_id=3))
    else:
        model = (BertForSequenceClassification if job == "nli" else BertModel)(bert)
    model.save_pretrained(folder)
    vocab = {word: place for place, word in enumerate(WORDS)}
    BertTokenizer(vocab=vocab, do_lower_case=False, bos_token="[CLS]").save_pretrained(folder)
    if job == "embedder":
        modules = [
            {"idx": n, "name": str(n), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for n, (path, kind) in enumerate([("", "Transformer"), ("1_Pooling", "Pooling")])
        ]
        pooling = {"word_embedding_dimension": 8, "pooling_mode_cls_token": True}
        (folder / "1_Pooling").mkdir(exist_ok=True)
        for path, content in {
            "modules.json": modules,
            "sentence_bert_config.json": {"max_seq_length": 6},
            "1_Pooling/config.json": pooling | {"pooling_mode_mean_tokens": False},
        }.items():
            (folder / path).write_text(json.dumps(content))
    return folder


def numbers(job, name, cache=None, device="cpu", precision="fp32"):
    """What the model makes of one text."""
    name, cache = str(name), OutputCache(cache)
    if job == "nli":
        (judged,) = NliModel(name, device, cache, precision).judge([(TEXT, "The ferry leaves")])
        return [judged.entailment, judged.contradiction]
    if job == "embedder":
        return Embedder(name, device, cache, precision).embed([TEXT])[0].tolist()
    return ProxyModel(name, device, cache, 64, precision).read("The", TEXT).surprisal.tolist()


def contents(folder):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def hash_of(path, content):
    if path.endswith(".safetensors"):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Hub(ThreadingHTTPServer):
    """Serves the newest of its `commits` as the main branch of a model of any name."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.asked, self.status = {}, [], 200
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def push(self, folder):
        commit = hashlib.sha1(repr(contents(folder)).encode()).hexdigest()
        self.commits[commit] = contents(folder)
        return commit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, parts = self.server, unquote(urlsplit(self.path).path).split("/")[1:]
        hub.asked.append(self.path)
        if hub.status != 200:
            return self._send(hub.status)
        commit = next((part for part in parts if part in hub.commits), list(hub.commits)[-1])
        files = hub.commits[commit]
        if "tree" in parts:
            return self._send(200, json.dumps([_entry(*one) for one in files.items()]).encode())
        if parts[:2] == ["api", "models"]:
            siblings = [{"rfilename": path} for path in files]
            about = {"id": "/".join(parts[2:4]), "sha": commit, "siblings": siblings}
            return self._send(200, json.dumps(about).encode())
        path, headers = "/".join(parts[4:]), {"X-Repo-Commit": commit}
        if path not in files:
            return self._send(404, headers=headers | {"X-Error-Code": "EntryNotFound"})
        return self._send(200, files[path], headers | {"ETag": hash_of(path, files[path])})

    do_HEAD = do_GET

    def _send(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def _entry(path, content):
    entry = {"type": "file", "path": path, "size": len(content), "oid": hash_of("", content)}
    large = {"oid": hash_of(path, content), "size": len(content), "pointerSize": 130}
    return entry | ({"lfs": large} if path.endswith(".safetensors") else {})
