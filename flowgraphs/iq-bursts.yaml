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
  generated: {type: corrflow:stand_ins/radio-bursts.yaml, enabled: not recording}

  # A median ignores impulses and keeps edges. A mean would turn each impulse into a burst.
  level: {type: decibels}
  smooth: {type: running_median, length: window}
  detect: {type: threshold, factor: factor, min_gap: min_gap}
  score: {type: detection_score, tolerance: 0.001}

  save: {type: file_sink, path: bursts.csv}
  figure: {type: corrflow:parts/burst-figure.yaml, path: bursts.png, annotations: $annotations}
connections:
  - file -> level -> smooth -> detect -> save
  - detect -> figure
  - smooth -> figure.level
  - file -> figure.recording
  - detect -> score
  - generated -> level
  - generated -> figure.recording
  - generated.bursts -> figure.truth
  - generated.bursts -> score.truth
layout: {file: [0, 50], generated: [0, 180], level: [260, 50], smooth: [520, 50], detect: [780, 50],
         save: [1040, 0], figure: [1040, 120], score: [1040, 280]}
