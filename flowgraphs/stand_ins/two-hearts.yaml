corrflow: 1
title: Three leads with a mother's heart, her child's and muscle noise
ports:
  outputs: {y: leads, beats: child.pulses}
blocks:
  mother: {type: ecg_source, heart_rate: 78, jitter: 0.05, rate: 500, length: 40 s}
  child:
    type: pulse_source
    template: [-0.1, -0.2, 0, 0.6, 1, 0.6, -0.1, -0.5, -0.5, -0.3, -0.1]
    interval: 0.43 s
    jitter: 0.02
    rate: 500
    length: 40 s
  muscle: {type: gaussian_noise, rate: 500, length: 40 s}
  body: {type: merge_channels}
  leads: {type: mix_channels, weights: [[1, 0.15, 0.2], [-0.7, 0.1, -0.3], [0.5, -0.2, 0.1]]}
connections:
  - mother -> body -> leads
  - child -> body.b
  - muscle -> body.c
