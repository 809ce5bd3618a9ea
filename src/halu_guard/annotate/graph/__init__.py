"""The semantic graph of a reply: triples inside each claim, and links between claims."""
