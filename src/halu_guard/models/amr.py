"""An amrlib sentence-to-graph model in a folder. Needs the [amr] extra."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from halu_guard.models.devices import using
from halu_guard.models.loading import encodable, once
from halu_guard.schema.errors import MissingExtraError, ModelError, first_line

_WHERE = (
    "Unpack a parse_xfm model from https://github.com/bjascob/amrlib-models and name its folder."
)
_lock = threading.Lock()


class AmrModel:
    """Parses sentences into PENMAN notation."""

    def __init__(self, folder: Path, device: str) -> None:
        self._device = device
        self._model = once(("amr", str(folder), device), lambda: _load(folder, device))

    def parse(self, sentences: Sequence[str]) -> list[str | None]:
        """One graph per sentence, or None where the model wrote none that is well formed."""
        with using(self._device), _lock:
            texts = [encodable(sentence) for sentence in sentences]
            return list(self._model.parse_sents(texts, add_metadata=False))


def _load(folder: Path, device: str) -> Any:
    try:
        import penman  # noqa: F401  Its graphs are read with this.
        import unidecode  # noqa: F401  amrlib imports it late, and does not declare it.
        from amrlib.models.model_factory import load_inference_model
    except ImportError as error:
        raise MissingExtraError("Parsing with AMR", "amr") from error
    if not (folder / "amrlib_meta.json").is_file():
        raise ModelError(f'"{folder}" is no amrlib model: it has no amrlib_meta.json. {_WHERE}')
    # Without this amrlib asks the hub for a tokenizer, even when the folder has one.
    has_tokenizer = (folder / "tokenizer_config.json").is_file()
    tokenizer = {"tok_name_or_path": str(folder)} if has_tokenizer else {}
    try:
        with using(device):
            model = load_inference_model(str(folder), device=device, **tokenizer)
    except Exception as error:  # amrlib passes on whatever transformers raises
        raise ModelError(
            f'The AMR model in "{folder}" could not be loaded: {first_line(error)}. {_WHERE}'
        ) from error
    # A graph repeats its roles. amrlib lifts the ban on repeats where transformers no longer looks.
    if hasattr(getattr(model, "model", None), "generation_config"):
        model.model.generation_config.no_repeat_ngram_size = 0
    return model
