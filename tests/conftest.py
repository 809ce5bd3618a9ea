import os

import pytest
from hypothesis import settings

from halu_guard import Detector, Exchange
from halu_guard.annotate import analysis
from halu_guard.models.bundle import Models
from halu_guard.models.pipeline import Pipeline
from halu_guard.schema.settings import Settings
from halu_guard.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def town():
    return (
        "Harrowfield is a market town on the river Len. It had 48,200 residents in 2021. "
        "Its mayor, Ines Calder, was elected in 2019. The town has no railway station."
    )


@pytest.fixture(scope="session")
def detector():
    return Detector()


@pytest.fixture
def server(detector):
    with Server(detector, port=0, token="") as running:
        yield running


@pytest.fixture(scope="session")
def models():
    return Models(Settings(), "cpu")


@pytest.fixture(scope="session")
def parse():
    pipeline = Pipeline()
    assert pipeline.has_parser, "The tests need spaCy's en_core_web_sm; run `make setup`."
    return lambda text: pipeline.parse([text])[0]


@pytest.fixture(scope="session")
def analyse(models):
    def run(response, **known):
        return analysis.analyse(Exchange.parse({"response": response, **known}), models)

    return run


@pytest.fixture
def offline(tmp_path):
    """The environment of a process with no network and no downloaded model."""
    return os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
