"""Pin a default model: `python scripts/pin_model.py NAME COMMIT`.

Take the commit from the model's history on huggingface.co. A mirror's may be its own.
"""

import json
import sys
from dataclasses import asdict

from halu_guard.models.hub import PINS, ask_listing

if __name__ == "__main__":
    name, commit = sys.argv[1:]
    pins = json.loads(PINS.read_bytes()) | {name: asdict(ask_listing(name, commit))}
    PINS.write_text(json.dumps(pins, indent=2, sort_keys=True) + "\n")
