corrflow: 1
title: Separating three sounds, online
description: >-
  Paper: three mixtures are separated online, by the stochastic information gradient.

  Verdict: the separation reproduces, but by a Newton step over a sliding window at each hop, not a
  step at each sample. The sources are a tone, a square wave and crackle, mixed without echoes. Set
  recording to separate the channels of your own file.
variables:
  recording: ''
  criterion: shannon  # or mrmi, or mrmi_sig
  shown: 2..2.04  # seconds
blocks:
  file: {type: file_source, path: $recording, enabled: recording}
  tone: {type: sine_source, frequency: 311, rate: 8000, length: 20000, enabled: not recording}
  slow: {type: sine_source, frequency: 73, rate: 8000, length: 20000, enabled: not recording}
  square: {type: expression, formula: tanh(20 * x)}
  crackle:
    type: bernoulli_gaussian_noise
    sigma: 0.2
    probability: 0.1
    impulse_sigma: 1.5
    rate: 8000
    length: 20000
    enabled: not recording
  sounds: {type: merge_channels}
  mix: {type: mix_channels, weights: [[1, 0.7, 0.6], [0.6, 1, -0.8], [-0.7, 0.5, 1]]}
  separate: {type: online_ica, criterion: $criterion}
  score: {type: separation_score, skip: 10000}
  save: {type: file_sink, path: separated.wav}
  mixtures: {type: time_plot, path: online-separation.png, span: $shown, title: Mixtures}
  outputs: {type: time_plot, path: online-separation.png, span: $shown, limit: 4, title: Separated}
connections:
  - tone -> sounds.a
  - slow -> square -> sounds.b
  - crackle -> sounds.c
  - sounds -> mix -> separate -> score
  - file -> separate
  - sounds -> score.truth
  - separate -> save
  - mix -> mixtures
  - file -> mixtures
  - separate -> outputs
