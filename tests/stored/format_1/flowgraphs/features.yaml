# A comment, which saving keeps.
corrflow: 1
title: Every feature of format 1
description: >-
  A recording or noise goes through two echoes and two filters,
  and is scored against itself.
variables:
  recording: ''  # a table with a channel called right
  size: 1
  level: 2.5e-1
  count: 3 * 2^4
  smooth: true
  name: output
  weights: [1, -0.5, 0.25]
blocks:
  file: {type: file_source, path: $recording, channel: right, span: 0.5..1, enabled: recording}
  noise:
    type: gaussian_noise
    length: count
    rate: 1e2
    sigma: 'max(from_db(-6), 0.1) if size > 0 else pi'
    enabled: not recording
  input: {type: gain, gain: sqrt(4), note: Both sources meet here.}
  near: {type: echo.yaml, lag: size}
  far: {type: echo.yaml, lag: 3 * size, level: level}
  from_file: {type: fir_filter, taps: taps.npy, bypass: not smooth}
  from_list: {type: fir_filter, taps: $weights}
  skipped: {type: offset, offset: 100, bypass: true}
  unused: {type: gain, gain: 0, enabled: false}
  needs_unused: {type: null_sink}
  score: {type: error_score, skip: count // 12}
  save: {type: file_sink, path: '${name}.csv'}
connections:
  - file -> input
  - noise.y -> input.x
  - input -> near -> far -> from_file -> from_list -> skipped -> score
  - input -> score.truth
  - input -> unused -> needs_unused
  - skipped -> save
score: lowest score.mse
sweep:
  vary: {level: 'lin:0:1:3'}
  trials: 2
notes:
  - {text: A note on the canvas., at: [0, -120]}
layout: {file: [0, 0], noise: [0, 140], input: [240, 60.5]}
