corrflow: 1
title: Regression with outliers
description: >-
  A cubic is fitted to samples of which some are far too high. Each fit is scored against the true
  curve: `correntropy_score.mse` and `least_squares_score.mse`.

  Paper: a polynomial fitted by maximum correntropy ignores the outliers that pull least squares.

  Verdict: reproduced, from a start by least trimmed squares. Without outliers the two are level.
variables:
  samples: 200
  outliers: 0.2  # their share
  degree: 3
blocks:
  clock: {type: constant_source, length: samples}
  x: {type: expression, formula: 4 * n / samples - 2}
  curve: {type: expression, formula: x^3 - 2 * x + 1}
  noise: {type: gaussian_noise, sigma: 0.3}
  strikes: {type: mixture_noise, sigma: 0, probability: outliers, impulse: 1}
  spread: {type: gaussian_noise, sigma: 2}
  measured: {type: expression, formula: x + a + abs(b) * (6 + c)}

  least_squares: {type: least_squares_regression, degree: $degree}
  correntropy: {type: correntropy_regression, degree: $degree}
  least_squares_score: {type: error_score}
  correntropy_score: {type: error_score}

  points: {type: scatter_plot, path: regression.png, square: false, title: The samples}
  fits:
    type: time_plot
    path: regression.png
    title: The fits, at the same samples
    labels: [True curve, Maximum correntropy, Least squares]
sweep:
  vary: {outliers: '0,0.1,0.2,0.3,0.4'}
  trials: 50
connections:
  - clock -> x -> curve -> measured
  - noise -> measured.a
  - strikes -> measured.b
  - spread -> measured.c
  - x -> least_squares -> least_squares_score
  - x -> correntropy -> correntropy_score
  - measured -> least_squares.desired
  - measured -> correntropy.desired
  - curve -> least_squares_score.truth
  - curve -> correntropy_score.truth
  - x -> points
  - measured -> points.y
  - curve -> fits
  - correntropy -> fits.second
  - least_squares -> fits.third
