corrflow: 1
title: Bursts in an IQ recording
description: >-
  Finds when transmitters are on, and writes each burst's start, duration and peak level. Set
  recording to your file, over half of which should be noise; without one it runs on generated
  bursts in impulsive noise.
variables:
  recording: ''  # SigMF, raw IQ such as .cf32 or .cu8, or NPY
  rate: ''  # in Hz, for a file that does not say
  annotations: ''  # the true bursts (.sigmf-meta or .csv), to mark in the figure
  window: 255  # samples, odd; a burst must fill over half of it
  factor: 6  # the threshold, in standard deviations of the level in noise
  min_gap: 0.001  # seconds; bursts with less between them are one
blocks:
  file: {type: file_source, path: $recording, rate: $rate, enabled: recording}
  annotated: {type: event_source, path: $annotations, enabled: annotations}

  keying:
    type: pulse_source
    template: [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]
    amplitude: 7
    interval: 150
    jitter: 0.6
    length: 2500
    rate: 2500
    dtype: float32
    enabled: not recording
  gate: {type: resample, up: 100, lobes: 2}
  data: {type: gaussian_noise, rate: 250000, dtype: complex64, enabled: not recording}
  channel: {type: low_pass, cutoff: 15000, order: 8}
  carrier: {type: frequency_shift, frequency: 40000}
  keyed: {type: multiply}
  noise: {type: alpha_stable_noise, alpha: 1.5, scale: 0.5, dtype: complex64, enabled: not recording}
  generated: {type: add}

  # A median ignores impulses and keeps edges. A mean would turn each impulse into a burst.
  level: {type: decibels}
  smooth: {type: running_median, length: window}
  detect: {type: threshold, factor: factor, min_gap: min_gap}
  score: {type: detection_score, tolerance: 0.001}

  save: {type: file_sink, path: bursts.csv}
  waterfall: {type: spectrogram_plot, path: bursts.png, length: 256, title: The recording}
  levels: {type: time_plot, path: bursts.png, title: Median level and the start of each burst}
  table: {type: event_table, path: bursts.png, title: Bursts}
connections:
  - keying -> gate -> keyed.a
  - data -> channel -> carrier -> keyed.b
  - keyed -> generated.a
  - noise -> generated.b
  - generated -> level
  - generated -> waterfall
  - file -> level
  - file -> waterfall
  - level -> smooth -> detect -> save
  - smooth -> levels
  - detect -> levels.events
  - detect -> table
  - detect -> score
  - keying.pulses -> score.truth
  - keying.pulses -> levels.truth
  - annotated -> levels.truth
