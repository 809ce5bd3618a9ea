"""What the network tells apart."""

from typing import Literal, get_args

Fault = Literal["non_factual", "reasoning_error", "incoherence", "irrelevance", "overreliance"]

FAULTS: tuple[Fault, ...] = get_args(Fault)
CLASSES = ("clean", *FAULTS)
