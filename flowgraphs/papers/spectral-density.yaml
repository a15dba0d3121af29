corrflow: 1
title: Correntropy spectral density against kernel size
description: >-
  Paper: the correntropy spectral density depends on the kernel size and becomes the power spectral
  density as that grows. A second plot gives a time-bandwidth product against kernel size.

  Verdict: the first claim reproduces: a sine's harmonics fade as the kernel grows, and its rms
  bandwidth (`band.extent`, in cycles per sample) falls to its frequency, 0.0078. The slide names
  neither its signal nor its product, so that plot cannot be checked. Ours (`time_bandwidth.last`)
  is the bandwidth times the half-height width of the centred correntropy's peak (`peak.width`, in
  samples). It falls slowly to a cosine's ⅓: sharper peaks cost bandwidth.
variables:
  kernel_size: 0.3
  period: 128  # samples
blocks:
  sine: {type: sine_source, frequency: 1 / period, length: 32 * period}
  density: {type: correntropy_spectrum, kernel_size: kernel_size, length: 8 * period}
  wide_density: {type: correntropy_spectrum, kernel_size: 10, length: 8 * period}
  power_density: {type: welch_spectrum, length: 8 * period}
  function: {type: autocorrentropy, kernel_size: kernel_size, lags: 2 * period, centred: true}

  peak: {type: main_peak, low: period / 2, high: 1.5 * period}
  band: {type: main_peak}
  product: {type: expression, formula: x * a}
  time_bandwidth: {type: level_score}

  plot_density:
    type: curve_plot
    path: spectral-density.png
    high: 12 / period
    normalize: true
    labels: [σ = $kernel_size, σ = 10, power]
    title: Normalised spectra of a sine
  plot_function: {type: curve_plot, path: spectral-density.png, title: Its centred correntropy}
score: lowest time_bandwidth.last
sweep:
  vary: {kernel_size: [0.05, 0.1, 0.2, 0.5, 1, 2, 10]}
connections:
  - sine -> density -> plot_density
  - sine -> wide_density -> plot_density.second
  - sine -> power_density -> plot_density.third
  - sine -> function -> plot_function
  - function -> peak
  - density -> band
  - peak.width -> product.x
  - band.extent -> product.a
  - product -> time_bandwidth
