"""The types that every layer shares: input, output, settings, limits and errors."""
