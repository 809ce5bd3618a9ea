"""Compare a claim with another sample of the same reply, sentence by sentence."""
