corrflow: 1
title: Nonlinear system identification
description: >-
  Paper: a time-delay network trained by minimum error entropy identifies a nonlinear system.

  Verdict: reproduces. The plant is a filter followed by tanh z + 0.2·z², with impulses in its
  output. After 8,000 samples the entropy network (`mee_score.snr_db`) is ahead of backpropagation
  of the squared error (`mse_score.snr_db`), and by far once there are impulses.
score: highest mee_score.snr_db
variables:
  impulses: 0.05  # their share of the samples
blocks:
  drive: {type: gaussian_noise, length: 9000}
  linear: {type: fir_filter, taps: [0.8, 0.5, -0.3, 0.2]}
  plant: {type: expression, formula: tanh(x) + 0.2 * x^2}
  noise: {type: bernoulli_gaussian_noise, sigma: 0.05, probability: impulses, impulse_sigma: 5}
  measured: {type: add}
  mee: {type: online_mee_network, length: 4}
  mse: {type: online_mse_network, length: 4}
  mee_score: {type: error_score, skip: 8000}
  mse_score: {type: error_score, skip: 8000}
  mee_miss: {type: subtract}
  mse_miss: {type: subtract}
  curves:
    type: learning_curve_plot
    path: nonlinear-identification.png
    title: Error from the clean output
    labels: [error entropy, squared error]
  outputs:
    type: time_plot
    path: nonlinear-identification.png
    span: 8900..9000
    title: The last outputs
    labels: [plant, error entropy, squared error]
sweep:
  vary: {impulses: '0,0.01,0.05,0.1'}
  trials: 20
connections:
  - drive -> linear -> plant -> measured.a
  - noise -> measured.b
  - drive -> mee -> mee_score
  - drive -> mse -> mse_score
  - measured -> mee.desired
  - measured -> mse.desired
  - plant -> mee_score.truth
  - plant -> mse_score.truth
  - mee -> mee_miss -> curves
  - mse -> mse_miss -> curves.second
  - plant -> mee_miss.b
  - plant -> mse_miss.b
  - plant -> outputs
  - mee -> outputs.second
  - mse -> outputs.third
