corrflow: 1
title: Matched-filter ROCs in alpha-stable noise
description: >-
  Paper: for a binary template of 20 in α-stable noise with α = 1.1, the correntropy matched filter
  beats the linear one. The kernel size is Silverman's.

  Verdict: reproduces, but as printed it loses to a clipper. Our default is 0 to 7 points ahead of
  the clipper. The table gives the share detected at 1% false alarms: `correntropy.detection` by our
  default, which fits the amplitude; `as_printed.detection`; `linear.detection`; and the linear
  filter behind a clipper at 1σ (`clipped.detection`) or a blanker at 3σ (`blanked.detection`).
variables:
  amplitude: 1.5
  samples: 200000
  pulse: [1, 1, -1, 1, -1, -1, -1, 1, 1, 1, -1, 1, 1, -1, 1, -1, -1, 1, -1, -1]
  printed_size: 0.76  # Silverman's rule: 0.9 · the noise's robust scale · 20^(−1/5)
blocks:
  pulses:
    type: pulse_source
    template: $pulse
    amplitude: amplitude
    interval: 400
    length: samples
    dtype: float32
  noise: {type: alpha_stable_noise, alpha: 1.1, dtype: float32}
  received: {type: add}
  # The printed statistic has to be told the pulse's amplitude.
  scaled: {type: gain, gain: 1 / amplitude}
  clipper: {type: clipper, factor: 1}
  blanker: {type: blanker, factor: 3}

  fitted_filter: {type: correntropy_matched_filter, template: $pulse}
  printed_filter:
    type: correntropy_matched_filter
    template: $pulse
    statistic: plain
    kernel_size: printed_size / amplitude
  linear_filter: {type: matched_filter, template: $pulse}
  clipped_filter: {type: matched_filter, template: $pulse}
  blanked_filter: {type: matched_filter, template: $pulse}

  correntropy: {type: roc_score, tolerance: 0}
  as_printed: {type: roc_score, tolerance: 0}
  linear: {type: roc_score, tolerance: 0}
  clipped: {type: roc_score, tolerance: 0}
  blanked: {type: roc_score, tolerance: 0}
  plot:
    type: roc_plot
    path: roc-alpha-stable.png
    tolerance: 0
    labels: [correntropy, as printed, linear, clipped]
    title: Amplitude $amplitude
score: highest correntropy.detection
sweep:
  vary: {amplitude: [0.75, 1.5, 3]}
  trials: 4
connections:
  - pulses -> received.a
  - noise -> received.b
  - received -> fitted_filter -> correntropy
  - received -> scaled -> printed_filter -> as_printed
  - received -> linear_filter -> linear
  - received -> clipper -> clipped_filter -> clipped
  - received -> blanker -> blanked_filter -> blanked
  - fitted_filter -> plot.score
  - printed_filter -> plot.second
  - linear_filter -> plot.third
  - clipped_filter -> plot.fourth
  - pulses.pulses -> correntropy.truth
  - pulses.pulses -> as_printed.truth
  - pulses.pulses -> linear.truth
  - pulses.pulses -> clipped.truth
  - pulses.pulses -> blanked.truth
  - pulses.pulses -> plot.truth
