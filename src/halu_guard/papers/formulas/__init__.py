"""The papers' equations, as functions of numbers. Nothing here knows a model or a text."""
