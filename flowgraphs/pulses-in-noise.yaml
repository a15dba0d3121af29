corrflow: 1
title: Pulses in impulsive noise
description: >-
  Finds a known pulse that is far weaker than the impulses around it. Compare sets the linear filter
  and the clippers beside it. Try alpha=2, which is Gaussian noise, and amplitude=10.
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

  correntropy_filter: {type: correntropy_matched_filter, template: $pulse, false_alarm: risk}
  correntropy: {type: detection_score}

  plot_received: {type: time_plot, path: pulses.png, span: $shown, limit: 40, title: Received signal}
  plot_correntropy:
    type: time_plot
    path: pulses.png
    span: $shown
    title: Correntropy matched filter
controls: {alpha: [1, 2], amplitude: [0, 4]}
sweep:
  vary: {amplitude: 'lin:0.5:3:6'}
  trials: 4
connections:
  - pulses -> received -> correntropy_filter -> plot_correntropy
  - noise -> received.b
  - received -> plot_received
  - correntropy_filter.detections -> correntropy
  - correntropy_filter.detections -> plot_correntropy.events
  - pulses.pulses -> correntropy.truth
  - pulses.pulses -> plot_received.truth
  - pulses.pulses -> plot_correntropy.truth
