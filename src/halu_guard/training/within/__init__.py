"""The heads that read two claims of one reply."""
