"""Finding pulses."""
