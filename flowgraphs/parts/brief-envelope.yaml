corrflow: 1
title: The envelope of what is brief in a signal
variables: {window: 31, low: 0, high: 0}
parameters:
  window: An odd number of samples; what is slower than this is background
  low: The lower edge of the band that rings, in Hz
  high: Its upper edge; 0 for no band
ports:
  inputs: {x: background}
  outputs: {y: envelope}
blocks:
  # A median follows steps and slow swings, so its residual holds only what is brief.
  background: {type: running_median, length: window}
  band: {type: band_pass, low: low or 1, high: high or 2, zero_phase: true, bypass: not high}
  envelope: {type: envelope}
connections:
  - background.residual -> band -> envelope
