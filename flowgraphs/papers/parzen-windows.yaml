corrflow: 1
title: Parzen windows and information forces
description: >-
  Paper: a sum of Gaussian windows on the samples tends to the density convolved with the window,
  and samples attract each other like particles, with the information potential's gradient.

  Verdict: reproduces. For two Gaussians of σ 0.5 at ±2 and a window of 0.5, the limit has a mode at
  2, of height 0.282 and width 1.67; 400 samples give `mode.place`, `mode.height` and `mode.width`.
  The forces point to the modes, and one step along them lowers `entropy_before.entropy` to
  `entropy_after.entropy`. The true gradient, which we use, is twice the slide's formula.
variables:
  samples: 400
  width: 0.5  # the window's σ
  grid: [-5, -4.8, -4.6, -4.4, -4.2, -4, -3.8, -3.6, -3.4, -3.2, -3, -2.8, -2.6, -2.4, -2.2, -2, -1.8,
         -1.6, -1.4, -1.2, -1, -0.8, -0.6, -0.4, -0.2, 0, 0.2, 0.4, 0.6, 0.8, 1, 1.2, 1.4, 1.6,
         1.8, 2, 2.2, 2.4, 2.6, 2.8, 3, 3.2, 3.4, 3.6, 3.8, 4, 4.2, 4.4, 4.6, 4.8, 5]
blocks:
  draws: {type: mixture_noise, sigma: 0.5, probability: 1, impulse: 2, length: samples}
  narrow: {type: parzen_density, at: $grid, kernel_size: width / 5}
  medium: {type: parzen_density, at: $grid, kernel_size: width}
  wide: {type: parzen_density, at: $grid, kernel_size: 3 * width}
  mode: {type: main_peak, low: 0}

  forces: {type: information_forces, kernel_size: width}
  moved: {type: expression, formula: x + samples * a}
  pairs: {type: merge_channels, names: [Value, Force]}
  entropy_before: {type: renyi_entropy, kernel_size: width}
  entropy_after: {type: renyi_entropy, kernel_size: width}

  plot_density:
    type: curve_plot
    path: parzen-windows.png
    labels: [σ / 5, σ, 3σ]
    title: Density of two Gaussians at ±2, with σ = $width
  plot_forces: {type: scatter_plot, path: parzen-windows.png, square: false, title: Information forces}
connections:
  - draws -> narrow -> plot_density
  - draws -> medium -> plot_density.second
  - draws -> wide -> plot_density.third
  - medium -> mode
  - draws -> pairs.a
  - draws -> forces -> pairs.b
  - pairs -> plot_forces
  - draws -> entropy_before
  - draws -> moved -> entropy_after
  - forces -> moved.a
