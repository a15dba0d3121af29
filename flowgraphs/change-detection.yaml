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

  usual: {type: gaussian_noise, length: 10000, rate: 1000, enabled: not recording}
  odd: {type: mixture_noise, sigma: 0.3, probability: 1, impulse: 0.954, enabled: not recording}
  second: {type: constant_source, length: 10000, rate: 1000, enabled: not recording}
  from_5_s: {type: delay, samples: 5000}
  until_6_s: {type: delay, samples: 6000}
  during: {type: subtract}
  difference: {type: subtract}
  change: {type: multiply}
  changed: {type: add}
  clicks: {type: bernoulli_gaussian_noise, sigma: 0, probability: 0.01, enabled: not recording}
  generated: {type: add}

  divergence: {type: divergence, window: window, hop: window // 20}

  save: {type: file_sink, path: divergence.csv}
  signal: {type: time_plot, path: change.png, title: The signal}
  evidence: {type: time_plot, path: change.png, title: Cauchy-Schwarz divergence between the halves}
connections:
  - second -> from_5_s -> during
  - second -> until_6_s -> during.b
  - odd -> difference -> change
  - usual -> difference.b
  - during -> change.b
  - usual -> changed -> generated
  - change -> changed.b
  - clicks -> generated.b
  - generated -> divergence
  - generated -> signal
  - file -> divergence
  - file -> signal
  - divergence -> evidence
  - divergence -> save
