"""Train the judge: its data, its faults planted in real replies, and the fit."""
