"""Generated signals and noise."""
