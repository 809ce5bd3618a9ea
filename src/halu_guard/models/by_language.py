"""A detector's models for each language. Nothing heavy is imported until some are asked for."""

from typing import TYPE_CHECKING, Any

from halu_guard.schema.forks import holding_forks
from halu_guard.schema.settings import Language, Settings

if TYPE_CHECKING:
    from halu_guard.models.bundle import Models


class ModelsByLanguage:
    """A pickled copy starts with none, and makes its own."""

    def __init__(self, settings: Settings, device: str | None) -> None:
        self._settings = settings
        self._device = device
        self._made: dict[Language, Models] = {}

    @holding_forks()
    def __call__(self, language: Language = "en") -> "Models":
        """The models for a text in `language`, unless the settings fix the language."""
        from halu_guard.models.bundle import Models

        language = language if self._settings.language == "auto" else self._settings.language
        if language not in self._made:
            # Threads that race here load nothing twice, and all go on with the first one's.
            models = Models(self._settings.for_language(language), self._device)
            self._made.setdefault(language, models)
        return self._made[language]

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelsByLanguage, (self._settings, self._device)
