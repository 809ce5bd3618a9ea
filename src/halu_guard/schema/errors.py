"""Every error that halu-guard raises on purpose. Each message names the cause and the cure."""

from pydantic import ValidationError


class HaluGuardError(Exception):
    """The root of halu-guard's errors."""


class InputError(HaluGuardError, ValueError):
    """An exchange, a file or an argument is not what it must be."""


class ModelError(HaluGuardError):
    """A model or trained weights could not be found, loaded or run."""


class ServerError(ModelError):
    """The server that has the models is down, busy or slow, or refuses this client."""


class MissingExtraError(HaluGuardError, ImportError):
    """A feature needs packages that only one of the extras installs."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the [{extra}] extra. "
            f'Install it from the halu-guard checkout with: pip install ".[{extra}]"'
        )
        self._arguments = (feature, extra)

    def __reduce__(self) -> tuple[type["MissingExtraError"], tuple[str, str]]:
        """A pool of processes hangs on an error that it cannot unpickle."""
        return type(self), self._arguments


def describe(error: ValidationError) -> str:
    """Word pydantic's complaints as one line that names each field and never quotes a text."""
    problems = []
    for problem in error.errors()[:3]:
        path = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in problem["loc"])
        field = f'"{path.removeprefix(".")}" ' if path else ""
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "missing":
            message = "is missing; add it"
        elif problem["type"] == "extra_forbidden":
            message = "is not a known name; check its spelling"
        elif problem["type"] == "literal_error":
            message = f"must{message.removeprefix('Input should')}"
        elif message.startswith("Input should"):
            message = f"must{message.removeprefix('Input should')}, got {name_of(problem['input'])}"
        problems.append(field + message)
    return "; ".join(problems) + "."


def name_of(value: object) -> str:
    """What a value is, in the words of someone who writes JSON."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return "a number"
    names: dict[type, str] = {str: "a text", list: "a list", dict: "an object"}
    return names.get(type(value), f"a {type(value).__name__}")


def first_line(error: BaseException) -> str:
    """The gist of another library's error, to quote inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:240].rstrip(". ") if lines else type(error).__name__
