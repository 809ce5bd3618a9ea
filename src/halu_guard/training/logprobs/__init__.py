"""The head that reads a writer's own log-probabilities: its data and its fit."""
