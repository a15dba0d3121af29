corrflow: 1
title: The correntropy of a sine
description: >-
  Paper: a sine's correntropy is positive, is greatest at lag 0, and peaks at each period.

  Verdict: reproduces. The peak lies at the period of 100 samples (`narrow_peak.place`), and its
  width follows the kernel: `narrow_peak.width` at σ = 0.1 and `medium_peak.width` at 0.3. At half a
  period and σ = 1, `half_period.height` matches the closed form I₀(1)/e = 0.466.
variables:
  period: 100  # samples
blocks:
  sine: {type: sine_source, frequency: 1 / period, length: 40 * period}
  narrow: {type: autocorrentropy, lags: 3 * period, kernel_size: 0.1}
  medium: {type: autocorrentropy, lags: 3 * period, kernel_size: 0.3}
  wide: {type: autocorrentropy, lags: 3 * period, kernel_size: 1}
  narrow_peak: {type: main_peak, low: period / 2, high: 1.5 * period}
  medium_peak: {type: main_peak, low: period / 2, high: 1.5 * period}
  half_period: {type: main_peak, low: period // 2, high: period // 2}

  plot_sine: {type: time_plot, path: sine-correntropy.png, span: 0..300, title: The sine}
  plot:
    type: curve_plot
    path: sine-correntropy.png
    labels: [σ = 0.1, σ = 0.3, σ = 1]
    title: Its correntropy
connections:
  - sine -> plot_sine
  - sine -> narrow -> plot
  - sine -> medium -> plot.second
  - sine -> wide -> plot.third
  - narrow -> narrow_peak
  - medium -> medium_peak
  - wide -> half_period
