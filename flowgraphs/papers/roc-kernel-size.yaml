corrflow: 1
title: The matched filter's kernel size
description: >-
  Paper: in α-stable noise with α = 1.1, the ROC depends on the kernel size, and Silverman's rule
  is used to choose it.

  Verdict: reproduces. At 1% false alarms `as_printed.detection` is best near Silverman's size, 0.5
  here, and falls off on both sides. With the amplitude fitted (`fitted.detection`) the best size is
  two to four times that, and detects many more. The automatic size (`auto.detection`) does as well
  as the best.
variables:
  kernel_size: 3
  samples: 200000
  pulse: [1, 1, -1, 1, -1, -1, -1, 1, 1, 1, -1, 1, 1, -1, 1, -1, -1, 1, -1, -1]
blocks:
  pulses: {type: pulse_source, template: $pulse, interval: 400, length: samples, dtype: float32}
  noise: {type: alpha_stable_noise, alpha: 1.1, scale: 1 / 1.5, dtype: float32}
  received: {type: add}

  fitted_filter: {type: correntropy_matched_filter, template: $pulse, kernel_size: kernel_size}
  printed_filter:
    type: correntropy_matched_filter
    template: $pulse
    statistic: plain
    kernel_size: kernel_size
  auto_filter: {type: correntropy_matched_filter, template: $pulse}

  fitted: {type: roc_score, tolerance: 0}
  as_printed: {type: roc_score, tolerance: 0}
  auto: {type: roc_score, tolerance: 0}
  plot:
    type: roc_plot
    path: roc-kernel-size.png
    tolerance: 0
    labels: [fitted, as printed, auto]
    title: σ = $kernel_size
score: highest fitted.detection
sweep:
  vary: {kernel_size: [0.1, 0.2, 0.5, 1, 2, 5, 10, 50]}
  trials: 4
connections:
  - pulses -> received.a
  - noise -> received.b
  - received -> fitted_filter -> fitted
  - received -> printed_filter -> as_printed
  - received -> auto_filter -> auto
  - fitted_filter -> plot.score
  - printed_filter -> plot.second
  - auto_filter -> plot.third
  - pulses.pulses -> fitted.truth
  - pulses.pulses -> as_printed.truth
  - pulses.pulses -> auto.truth
  - pulses.pulses -> plot.truth
