corrflow: 1
title: Pulses in impulsive noise
description: >-
  Three detectors look for a known pulse in alpha-stable noise, all set to the same false-alarm
  rate. Try alpha=2, which is Gaussian noise, and amplitude=10.
variables:
  samples: 400000
  alpha: 1.3  # the noise's tail: smaller is more impulsive
  amplitude: 1.8
  risk: 1e-5  # of a false alarm, in each window
  pulse: [1, -1, -1, 1, -1, 1, 1, -1, -1, 1, 1, 1, 1, 1, -1, -1,
          -1, 1, 1, -1, 1, 1, 1, -1, 1, -1, 1, -1, -1, -1, -1]
  shown: 0..0.25  # the seconds in the figure
blocks:
  pulses:
    type: pulse_source
    template: $pulse
    amplitude: amplitude
    interval: 1000
    length: samples
    rate: 48000
    dtype: float32
  noise: {type: alpha_stable_noise, alpha: alpha, dtype: float32}
  received: {type: add}

  linear_filter: {type: matched_filter, template: $pulse, false_alarm: risk}
  clipper: {type: clipper, factor: 1}
  clipped_filter: {type: matched_filter, template: $pulse, false_alarm: risk}
  correntropy_filter: {type: correntropy_matched_filter, template: $pulse, false_alarm: risk}

  linear: {type: detection_score}
  clipped: {type: detection_score}
  correntropy: {type: detection_score}

  plot_received: {type: time_plot, path: pulses.png, span: $shown, limit: 40, title: Received signal}
  plot_linear: {type: time_plot, path: pulses.png, span: $shown, title: Linear matched filter}
  plot_clipped:
    type: time_plot
    path: pulses.png
    span: $shown
    title: Clipper, then linear matched filter
  plot_correntropy:
    type: time_plot
    path: pulses.png
    span: $shown
    title: Correntropy matched filter
sweep:
  vary: {amplitude: 'lin:0.5:3:6'}
  trials: 4
connections:
  - pulses -> received.a
  - noise -> received.b
  - received -> linear_filter -> plot_linear
  - received -> clipper -> clipped_filter -> plot_clipped
  - received -> correntropy_filter -> plot_correntropy
  - received -> plot_received
  - linear_filter.detections -> linear
  - clipped_filter.detections -> clipped
  - correntropy_filter.detections -> correntropy
  - pulses.pulses -> linear.truth
  - pulses.pulses -> clipped.truth
  - pulses.pulses -> correntropy.truth
  - linear_filter.detections -> plot_linear.events
  - clipped_filter.detections -> plot_clipped.events
  - correntropy_filter.detections -> plot_correntropy.events
  - pulses.pulses -> plot_received.truth
  - pulses.pulses -> plot_linear.truth
  - pulses.pulses -> plot_clipped.truth
  - pulses.pulses -> plot_correntropy.truth
