"""Sound files: their samples, their tags, and the chunks of WAV and AIFF."""
