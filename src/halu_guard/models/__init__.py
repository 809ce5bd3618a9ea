"""Back ends around the pretrained models. Nothing here knows what a claim or a verdict is."""
