"""Terminal input: the decoder and the platform drivers."""
