corrflow: 1
title: The MSE and correntropy as costs
description: >-
  Paper: over the joint space of x and y, the squared error grows without bound away from the line
  x = y, while correntropy is local to that line. So outliers rule the first and not the second.

  Verdict: reproduces. With outliers on 1% of the errors, `squared_error.mse` grows with their
  square, while `similarity.correntropy` loses 1% at most.
variables:
  kernel_size: 1
  outlier: 100  # added to one error in a hundred
  side: 41  # points along each side of the figure
blocks:
  points: {type: constant_source, length: side^2}
  across: {type: expression, formula: 6 * (n % side) / (side - 1) - 3}
  up: {type: expression, formula: 6 * (n // side) / (side - 1) - 3}
  squared: {type: expression, formula: (x - a)^2}
  kernel: {type: expression, formula: exp(-x / (2 * kernel_size^2))}

  truth: {type: gaussian_noise, length: 10000}
  error: {type: gaussian_noise, sigma: 0.5}
  estimate: {type: expression, formula: x + a + outlier * (n % 100 == 0)}
  squared_error: {type: error_score}
  similarity: {type: correntropy, kernel_size: kernel_size}

  plot_squared: {type: contour_plot, path: mse-and-correntropy.png, levels: [1, 4, 9, 16, 25], title: (x − y)²}
  plot_kernel: {type: contour_plot, path: mse-and-correntropy.png, levels: [0.01, 0.1, 0.5, 0.9], title: k(x − y)}
sweep:
  vary: {outlier: [0.1, 1, 10, 100, 1000]}
  trials: 4
connections:
  - points -> across -> squared -> kernel -> plot_kernel
  - points -> up -> squared.a
  - squared -> plot_squared
  - across -> plot_squared.x
  - up -> plot_squared.y
  - across -> plot_kernel.x
  - up -> plot_kernel.y
  - truth -> estimate -> squared_error
  - error -> estimate.a
  - truth -> squared_error.truth
  - estimate -> similarity.x
  - truth -> similarity.y
