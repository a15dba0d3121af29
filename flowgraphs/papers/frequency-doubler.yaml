corrflow: 1
title: A frequency doubler, trained layer by layer
description: >-
  Paper: a network trained layer by layer on mutual information, with no error sent back, learns to
  double a frequency.

  Verdict: reproduces, with five taps and two hidden units, once each layer's inputs are whitened
  and the best of eight starts is kept. `score.snr_db` is measured after the training
  samples.
score: highest score.snr_db
variables:
  sigma: 0.01  # of the noise on the input
blocks:
  tone: {type: sine_source, frequency: 1 / 40.3, length: 300}
  noise: {type: gaussian_noise, sigma: $sigma}
  noisy: {type: add}
  doubled: {type: sine_source, frequency: 2 / 40.3, phase: 1, length: 300}
  first_inputs: {type: head, samples: 104}
  first_targets: {type: head, samples: 104}
  network: {type: qmi_network, length: 5, hidden: 2}
  score: {type: error_score, skip: 104}
  plot:
    type: time_plot
    path: frequency-doubler.png
    span: 104..230
    title: After the training samples
    labels: [input, desired, output]
sweep:
  vary: {sigma: '0.003,0.01,0.03'}
  trials: 20
connections:
  - tone -> noisy.a
  - noise -> noisy.b
  - noisy -> network -> score
  - noisy -> first_inputs -> network.train
  - doubled -> first_targets -> network.desired
  - doubled -> score.truth
  - noisy -> plot
  - doubled -> plot.second
  - network -> plot.third
