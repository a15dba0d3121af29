corrflow: 1
title: Transients and their score
description: >-
  Draw a capture, its transients and its envelope spectrum, and score them where they are known.
variables: {path: transients.png, shown: .., frame: 16384}
parameters:
  path: The figure's file
  shown: The seconds in the first two panels
  frame: The samples in each spectrum
ports:
  inputs:
    transients: [score, peaks.events]
    envelope: peaks
    whitened: spectrum
    capture: waveform
    truth: [score.truth, peaks.truth]
blocks:
  score: {type: detection_score, tolerance: 0.001}
  waveform: {type: time_plot, path: $path, span: $shown, title: The capture}
  peaks: {type: time_plot, path: $path, span: $shown, title: Envelope of what is brief}
  spectrum:
    type: spectrum_plot
    path: $path
    length: frame
    log_frequency: true
    remove_mean: true
    dynamic_range: 45
    title: Envelope spectrum of the whitened signal
