"""Which models and parameters a detector uses, and the presets that name a choice of them."""

from pathlib import Path, PurePath
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from halu_guard.schema.errors import InputError, describe

Language = Literal["en", "zh", "other"]

SMALL_NLI = "cross-encoder/nli-deberta-v3-xsmall"
BASE_NLI = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
_LARGE_NLI = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_NLI = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
_MULTILINGUAL = dict.fromkeys((SMALL_NLI, BASE_NLI, _LARGE_NLI), MULTILINGUAL_NLI) | {
    _EMBEDDER: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
}
_JUDGES = ("judges", "sample_judges")


class Settings(BaseModel):
    """A model is a name on huggingface.co or a folder. The defaults are the `default` preset."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    proxy: str | None = "HuggingFaceTB/SmolLM2-135M-Instruct"
    proxy_window: int = Field(default=1024, ge=16)
    proxy_turns: int | None = Field(default=3, ge=1)
    proxy_reads_sources: bool = False
    nli: str = BASE_NLI
    judges: tuple[str, ...] = Field(default=(BASE_NLI,), max_length=2)
    appeal_below: float = Field(default=0.8, ge=0, le=1)
    sample_judges: tuple[str, ...] = Field(default=(SMALL_NLI,), min_length=1, max_length=2)
    embedder: str = _EMBEDDER
    language: Literal["auto"] | Language = "auto"
    # A name, a folder or a spacy.Language; the type is open so that spaCy is not imported here.
    spacy: Any = None
    amr: Path | None = None
    pasted_sources: bool = True
    dialogue: Path | None = None
    max_links: int = Field(default=1, ge=1)
    quantile: float = Field(default=0.8, ge=0, le=1)
    propagation_weight: float = Field(default=0.65, ge=0)
    entity_weight: float = Field(default=0.7, ge=0, le=1)
    top_k: int = Field(default=3, ge=1, le=10)
    precision: Literal["auto", "fp32"] = "auto"
    cache: Path | None = None

    def for_language(self, language: Language) -> "Settings":
        """With multilingual models in place of ours. A model that the user chose stays."""
        if language == "en":
            return self.model_copy(update={"language": language})
        swaps = {PurePath(english).name: other for english, other in _MULTILINGUAL.items()}

        def swapped(*names: str) -> tuple[str, ...]:
            return tuple(dict.fromkeys(swaps.get(PurePath(name).name, name) for name in names))

        changes: dict[str, Any] = {key: swapped(*getattr(self, key)) for key in _JUDGES}
        changes |= {"nli": swapped(self.nli)[0], "embedder": swapped(self.embedder)[0]}
        return self.model_copy(update=changes | {"language": language, "amr": None})


PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "fast": {"judges": ()},
    "accurate": {"sample_judges": (SMALL_NLI, BASE_NLI)},
    "paper": {
        "nli": _LARGE_NLI,
        "judges": (),
        "precision": "fp32",
        "proxy_turns": None,
        "proxy_reads_sources": True,
        "max_links": 2,
    },
}
_ARGUMENTS = "preset, threshold, calibration, signals, device, limits, facts, reviewer"


def resolve(preset: str, changes: dict[str, Any]) -> Settings:
    """The preset's settings with the user's changes."""
    if not isinstance(preset, str) or preset not in PRESETS:
        raise InputError(f'There is no preset "{preset}". Choose one of: {", ".join(PRESETS)}.')
    models = {key: str(value) for key, value in changes.items() if isinstance(value, Path)}
    values = PRESETS[preset] | changes | models
    for key in _JUDGES:
        if isinstance(judges := values.get(key), list | tuple):
            values[key] = [str(one) if isinstance(one, Path) else one for one in judges]
        if isinstance(nli := values.get("nli"), str) and key not in changes:
            values[key] = _judges_with(nli, getattr(Settings(**PRESETS[preset]), key))
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        names = ", ".join(Settings.model_fields)
        raise InputError(f"{describe(error)} The keywords are: {_ARGUMENTS}, {names}.") from None


def _judges_with(nli: str, judges: tuple[str, ...]) -> tuple[str, ...]:
    """Another NLI model replaces the judges too. A copy of ours only takes its own place."""
    if PurePath(nli).name != PurePath(BASE_NLI).name:
        return (nli,) if judges else ()
    return tuple(nli if judge == BASE_NLI else judge for judge in judges)
