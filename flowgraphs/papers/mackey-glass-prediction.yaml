corrflow: 1
title: Prediction of the Mackey-Glass series
description: >-
  Each predictor learns from the start of a chaotic series, whose variance is about 0.08, and is
  scored on the rest, one sample ahead: `wiener_score.mse` (linear), `printed_score.mse` (the slides'
  correntropy Wiener formula), `correntropy_score.mse` (ours), `rbf_score.mse`, `klms_score.mse` and
  `mee_score.mse` (a time-delay network trained for minimum error entropy).

  Paper: kernel LMS and an MEE network predict this series, and the correntropy Wiener filter is set
  against the linear one and an RBF network of 50 units.

  Verdict: kernel LMS and the MEE network beat the linear filter by far. The correntropy Wiener
  formula as printed is little better than the linear filter, and loses to the RBF network. Fitted
  by least squares, the same model beats those two; the MEE network is best.
score: lowest correntropy_score.mse
variables:
  taps: 10
  lessons: 1000  # samples to learn from
  sigma: 0  # of the added noise; the slides' KLMS experiment has 0.04
blocks:
  chaos: {type: mackey_glass_source, length: lessons + 500}
  noise: {type: gaussian_noise, sigma: $sigma}
  series: {type: add}
  start: {type: head, samples: lessons}

  wiener: {type: wiener_filter, length: taps, horizon: 1}
  correntropy: {type: correntropy_wiener_filter, length: taps, horizon: 1}
  printed: {type: correntropy_wiener_filter, method: printed, length: taps, horizon: 1}
  rbf: {type: rbf_network, length: taps, horizon: 1}
  klms: {type: klms_predictor, order: taps, train_for: lessons}
  past: {type: delay, samples: 1}
  past_start: {type: head, samples: lessons}
  mee: {type: mee_network, length: taps}

  wiener_score: {type: error_score, skip: lessons}
  correntropy_score: {type: error_score, skip: lessons}
  printed_score: {type: error_score, skip: lessons}
  rbf_score: {type: error_score, skip: lessons}
  klms_score: {type: error_score, skip: lessons}
  mee_score: {type: error_score, skip: lessons}

  wiener_filters:
    type: time_plot
    path: mackey-glass.png
    title: Wiener filters, past the training samples
    span: 1000..1100
    labels: [Series, Correntropy Wiener, Linear Wiener]
  others:
    type: time_plot
    path: mackey-glass.png
    title: Kernel LMS, and the slides' formula
    span: 1000..1100
    labels: [Series, Kernel LMS, Correntropy Wiener as printed]
  networks:
    type: time_plot
    path: mackey-glass.png
    title: Networks
    span: 1000..1100
    labels: [Series, Minimum error entropy, RBF]
  learning: {type: learning_curve_plot, path: mackey-glass.png, title: Kernel LMS as it learns}
sweep:
  vary: {sigma: '0,0.01,0.02,0.04'}
  trials: 5
connections:
  - chaos -> series.a
  - noise -> series.b
  - series -> start
  - series -> wiener -> wiener_score
  - series -> wiener_score.truth
  - start -> wiener.train
  - start -> wiener.desired
  - series -> correntropy -> correntropy_score
  - series -> correntropy_score.truth
  - start -> correntropy.train
  - start -> correntropy.desired
  - series -> printed -> printed_score
  - series -> printed_score.truth
  - start -> printed.train
  - start -> printed.desired
  - series -> rbf -> rbf_score
  - series -> rbf_score.truth
  - start -> rbf.train
  - start -> rbf.desired
  - series -> klms -> klms_score
  - series -> klms_score.truth
  - series -> past -> mee -> mee_score
  - series -> mee_score.truth
  - past -> past_start -> mee.train
  - start -> mee.desired
  - series -> wiener_filters
  - correntropy -> wiener_filters.second
  - wiener -> wiener_filters.third
  - series -> others
  - klms -> others.second
  - printed -> others.third
  - series -> networks
  - mee -> networks.second
  - rbf -> networks.third
  - klms.error -> learning
