"""Which models and parameters a detector uses, and the presets that name a choice of them."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from halu_guard.errors import InputError, describe


class Settings(BaseModel):
    """A model is a name on huggingface.co or a folder. The defaults are the `default` preset."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    proxy: str | None = "HuggingFaceTB/SmolLM2-135M-Instruct"
    proxy_window: int = Field(default=1024, ge=16)
    proxy_turns: int | None = Field(default=3, ge=1)
    proxy_reads_sources: bool = False
    nli: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    embedder: str = "sentence-transformers/all-MiniLM-L6-v2"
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


PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "nli": "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli",
        "proxy_turns": None,
        "proxy_reads_sources": True,
        "max_links": 2,
    },
}
_ARGUMENTS = "preset, threshold, calibration, signals, device, limits"


def resolve(preset: str, changes: dict[str, Any]) -> Settings:
    """The preset's settings with the user's changes."""
    if not isinstance(preset, str) or preset not in PRESETS:
        raise InputError(f'There is no preset "{preset}". Choose one of: {", ".join(PRESETS)}.')
    models = {key: str(value) for key, value in changes.items() if isinstance(value, Path)}
    try:
        return Settings.model_validate(PRESETS[preset] | changes | models)
    except ValidationError as error:
        names = ", ".join(Settings.model_fields)
        raise InputError(f"{describe(error)} The keywords are: {_ARGUMENTS}, {names}.") from None
