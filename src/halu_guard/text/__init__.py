"""From raw text to claims and statements, with offsets. No model runs here."""
