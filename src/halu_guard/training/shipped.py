"""Rebuild a preset's shipped weights from the public sets."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from halu_guard.models.bundle import Models
from halu_guard.schema.files import write_whole
from halu_guard.schema.settings import Settings
from halu_guard.signals.heads import Head, MultilingualHead
from halu_guard.signals.registry import provenance
from halu_guard.text.intent_model import SHIPPED
from halu_guard.training.corruption import corruptions
from halu_guard.training.dialogue.conflict import fit_conflict_head
from halu_guard.training.dialogue.labelled import read_dialogues
from halu_guard.training.dialogue.relevance import fit_relevance_head
from halu_guard.training.intents.fitting import train_intents
from halu_guard.training.judge.course import Progress, train_judge
from halu_guard.training.judge.head import Read, read_rows
from halu_guard.training.judge.mix import FOR_THE_HEAD, held_out_rows
from halu_guard.training.judge.multilingual import (
    fit_multilingual_head,
    held_out_replies,
    train_multilingual_judge,
)
from halu_guard.training.judge.turns import train_turn_judge
from halu_guard.training.logprobs.fitting import fit_logprobs_head
from halu_guard.training.recipe import DIAHALU, TrainingSet
from halu_guard.training.requests import fit_request_head
from halu_guard.training.rows import Row, parse_row
from halu_guard.training.sample_adapter import train_sample_adapters
from halu_guard.training.training import train_on_sources, train_weights
from halu_guard.training.within.contradiction import fit_contradiction_head
from halu_guard.training.within.reliance import fit_reliance_head
from halu_guard.verdict.weights import Weights, load_weights

# A plain NLI model is too unsure of agents' replies for its answer to earn any weight there.
_FOR_THE_PORTABLE_FORM = {"ragtruth": 48, "ragbench": 48, "sgd": 45}
_CORRUPTIONS = 150


def rebuild(
    preset: str,
    data: Path,
    everyday: Path,
    sets: Sequence[TrainingSet],
    folder: Path,
    models: Models,
    progress: Progress,
) -> Weights:
    """`folder` gets the adapters and the model of speech acts.

    Without `sets`, only the judge and its heads are new.
    """
    folder.mkdir(parents=True, exist_ok=True)
    weights = load_weights(preset)
    if sets and not (intents := folder / SHIPPED.name).exists():
        write_whole(intents, train_intents(data, everyday, models.spacy).to_bytes())
    if sets:
        mean, by_fold = train_sample_adapters(sets, models, folder, progress)
        folds = [models.with_adapters({"samples": adapter}) for adapter in by_fold]
        adapted, dialogues = models.with_adapters({"samples": mean}), read_dialogues(data / DIAHALU)
        weights = train_weights(preset, sets, adapted, progress, dialogues, folds)
        weights = with_relevance_head(weights, data, everyday, models, progress)
        weights = with_logprobs_heads(weights, data, folder / "answers", models, progress)
    if models.judges or models.history_judge:
        judge = train_judge(data, everyday, folder, models, progress)
        turns = train_turn_judge(judge, data, everyday, folder, models, progress)
        models = models.with_adapters({"judge": judge, "turns": turns})
    weights = with_conflict_head(weights, data, everyday, models, progress)

    def rows_of(counts: Mapping[str, int]) -> dict[str, list[Row]]:
        return {
            name: [parse_row(row, row["id"]) for row in held_out_rows(name, data, everyday, count)]
            for name, count in counts.items()
        }

    def read(by_set: Mapping[str, list[Row]], judging: Models) -> list[Read]:
        sets = by_set.items()
        return [
            one for name, rows in sets for one in read_rows(name, progress(rows, name), judging)
        ]

    mixed = rows_of(FOR_THE_HEAD)
    edited = {"corruptions": corruptions(mixed["ragtruth"], _CORRUPTIONS)}
    full, figures = train_on_sources(read(mixed, models))
    portable, _ = train_on_sources(read(rows_of(_FOR_THE_PORTABLE_FORM) | edited, models.plain()))
    head = Head(trained_with=dict(provenance(models)["grounding"]), full=full, portable=portable)
    others = {name: one for name, one in weights.validation.items() if not name.endswith("sources")}
    weights = weights.model_copy(update={"grounding": head, "validation": figures | others})
    weights = with_multilingual_judge(weights, data, everyday, folder, models, progress)
    return with_heads_within(weights, data, everyday, models, progress)


def with_heads_within(
    weights: Weights, data: Path, everyday: Path, models: Models, progress: Progress
) -> Weights:
    """Refit the heads that read two claims of one reply. Without a judge, neither is used."""
    if not models.has_trained_judge:
        return weights
    contradiction, figures = fit_contradiction_head(data, everyday, models, progress)
    reliance, others = fit_reliance_head(weights, data, everyday, models, progress)
    heads = {"contradiction": contradiction, "reliance": reliance}
    return weights.model_copy(update=heads | {"validation": weights.validation | figures | others})


def with_multilingual_judge(
    weights: Weights, data: Path, everyday: Path, folder: Path, models: Models, progress: Progress
) -> Weights:
    """Train the judge for other languages, and refit its head. Both are alike in every preset."""
    settings = Settings(cache=models.settings.cache).for_language("other")
    models = Models(settings, models.device)
    judge = train_multilingual_judge(data, everyday, folder, models, progress)
    models = models.with_adapters({"judge": judge})
    rows = progress(held_out_replies(everyday), "languages")
    full, figures = fit_multilingual_head(read_rows("languages", rows, models))
    head = MultilingualHead(trained_with=models.describe(["judges", "embedder"]), full=full)
    return weights.model_copy(
        update={"multilingual": head, "validation": weights.validation | figures}
    )


def with_conflict_head(
    weights: Weights, data: Path, everyday: Path, models: Models, progress: Progress
) -> Weights:
    """Refit the head that reads the judge on earlier turns. It is alike in every preset."""
    head, figures = fit_conflict_head(weights.history.model, data, everyday, models, progress)
    return weights.model_copy(update={"conflict": head, "validation": weights.validation | figures})


def with_logprobs_heads(
    weights: Weights, data: Path, folder: Path, models: Models, progress: Progress
) -> Weights:
    """Refit the heads for log-probabilities and for requests. They are alike in every preset."""
    logprobs, figures = fit_logprobs_head(data, folder, models, progress)
    request, shares = fit_request_head(data, models)
    validation = weights.validation | figures | shares
    return weights.model_copy(
        update={"logprobs": logprobs, "request": request, "validation": validation}
    )


def with_relevance_head(
    weights: Weights, data: Path, everyday: Path, models: Models, progress: Progress
) -> Weights:
    """Refit the relevance head. It is alike in every preset."""
    head, figures = fit_relevance_head(data, everyday, models, progress)
    return weights.model_copy(
        update={"relevance": head, "validation": weights.validation | figures}
    )
