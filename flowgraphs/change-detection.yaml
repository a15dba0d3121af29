corrflow: 1
title: Where a signal's distribution changes
description: >-
  Slides a window along a signal and plots the divergence between its halves. Set recording to your
  file; without one, Gaussian noise turns two-level for the sixth second, at the same power and
  under impulses, which no variance can see.
variables:
  recording: ''
  channel: 0
  rate: ''  # in Hz, for a file that does not say
  window: 1000
blocks:
  file: {type: file_source, path: $recording, channel: $channel, rate: $rate, enabled: recording}
  generated: {type: corrflow:stand_ins/changing-noise.yaml, enabled: not recording}

  divergence: {type: divergence, window: window, hop: window // 20}

  save: {type: file_sink, path: divergence.csv}
  signal: {type: time_plot, path: change.png, title: The signal}
  evidence: {type: time_plot, path: change.png, title: Cauchy-Schwarz divergence between the halves}
connections:
  - file -> divergence
  - file -> signal
  - generated -> divergence
  - generated -> signal
  - divergence -> evidence
  - divergence -> save
