"""A second opinion from the user's own LLM, on the claims that the detector is unsure of."""
