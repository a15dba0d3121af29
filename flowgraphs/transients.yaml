corrflow: 1
title: Transients and their repetition rate
description: >-
  Finds the knocks, glitches or ringing in a vibration or oscilloscope capture, and says whether
  they repeat, and how often. Set recording to your file; without one it runs on a generated
  bearing whose fault strikes 107 times a second, beneath the hum of its shaft.
variables:
  recording: ''  # WAV, CSV, MAT or NPY
  channel: 0
  variable: ''  # which array, for a MAT file that has several
  rate: ''  # in Hz, for a file that does not say
  window: 31  # samples, odd; what is slower than this is background
  low: 0  # the band that rings, in Hz, if you know it
  high: 0
  factor: 6  # the threshold, in standard deviations of the envelope
  min_gap: 0 if recording else 0.001  # seconds; transients with less between them are one
  false_alarm: 1e-3  # the greatest chance that noise alone is said to repeat
  frame: 16384  # samples in each spectrum; more resolve finer
  shown: ..  # the seconds in the first two panels, such as 0..0.2
blocks:
  file:
    type: file_source
    path: $recording
    variable: $variable
    channel: $channel
    rate: $rate
    enabled: recording
  generated: {type: corrflow:stand_ins/bearing.yaml, enabled: not recording}

  # A median follows steps and slow swings, so its residual holds only what is brief.
  background: {type: running_median, length: window}
  band: {type: band_pass, low: low or 1, high: high or 2, zero_phase: true, bypass: not high}
  envelope: {type: envelope}
  detect: {type: threshold, factor: factor, min_gap: min_gap}
  # Transients that repeat can be told from the noise even where none stands out by itself.
  repetition: {type: repetition_rate, false_alarm: false_alarm}
  transients: {type: merge_events, min_gap: min_gap}
  score: {type: detection_score, tolerance: 0.001}

  save: {type: file_sink, path: transients.csv}
  capture: {type: time_plot, path: transients.png, span: $shown, title: The capture}
  peaks: {type: time_plot, path: transients.png, span: $shown, title: Envelope of what is brief}
  spectrum:
    type: spectrum_plot
    path: transients.png
    length: frame
    log_frequency: true
    remove_mean: true
    dynamic_range: 45
    title: Envelope spectrum of the whitened signal
connections:
  - file -> background
  - file -> repetition
  - file -> capture
  - generated -> background
  - generated -> repetition
  - generated -> capture
  - background.residual -> band -> envelope -> detect -> transients -> save
  - repetition.strikes -> transients.b
  - repetition.envelope -> spectrum
  - envelope -> peaks
  - transients -> peaks.events
  - transients -> score
  - generated.strikes -> score.truth
  - generated.strikes -> peaks.truth
