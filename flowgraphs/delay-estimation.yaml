corrflow: 1
title: The delay between two sensors
description: >-
  Estimates how much later a signal reaches a second sensor, when each has impulses of its own. Set
  recording to a file with two channels; without one, the true delay is 5 ms.
variables:
  recording: ''
  first: 0  # the channels to compare
  second: 1
  rate: ''  # in Hz, for a file that does not say
  longest: 100  # delay, in samples
  window: 4000
  shown: ..1  # the seconds in the close-up
blocks:
  file_first: {type: file_source, path: $recording, channel: $first, rate: $rate, enabled: recording}
  file_second:
    type: file_source
    path: $recording
    channel: $second
    rate: $rate
    enabled: recording

  sound: {type: gaussian_noise, length: 160000, rate: 8000, enabled: not recording}
  travel: {type: delay, samples: 40}
  clicks_first: {type: alpha_stable_noise, alpha: 0.9, scale: 0.7, enabled: not recording}
  clicks_second: {type: alpha_stable_noise, alpha: 0.9, scale: 0.7, enabled: not recording}
  heard_first: {type: add}
  heard_second: {type: add}

  # These two only give each sensor one name, whichever source it comes from.
  x: {type: gain}
  y: {type: gain}
  correlation: {type: correlation_delay_estimator, max_lag: longest, window: window}
  clip_x: {type: clipper, factor: 1}
  clip_y: {type: clipper, factor: 1}
  clipped: {type: correlation_delay_estimator, max_lag: longest, window: window}
  correntropy: {type: delay_estimator, max_lag: longest, window: window}

  save: {type: file_sink, path: delay.csv}
  sensor:
    type: time_plot
    path: delay.png
    title: The first sensor
    span: $shown
    limit: null if recording else 40
  estimates:
    type: time_plot
    path: delay.png
    title: The delay in each window
    labels: [correlation, clipped correlation, correntropy]
connections:
  - file_first -> x
  - file_second -> y
  - sound -> heard_first -> x
  - sound -> travel -> heard_second -> y
  - clicks_first -> heard_first.b
  - clicks_second -> heard_second.b
  - x -> correlation -> estimates
  - y -> correlation.y
  - x -> clip_x -> clipped -> estimates.second
  - y -> clip_y -> clipped.y
  - x -> correntropy -> estimates.third
  - y -> correntropy.y
  - correntropy -> save
  - x -> sensor
