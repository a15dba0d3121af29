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
  generated: {type: corrflow:stand_ins/two-sensors.yaml, enabled: not recording}

  correntropy: {type: delay_estimator, max_lag: longest, window: window}

  save: {type: file_sink, path: delay.csv}
  sensor:
    type: time_plot
    path: delay.png
    title: The first sensor
    span: $shown
    limit: null if recording else 40
  estimates: {type: time_plot, path: delay.png, title: The delay in each window}
connections:
  - file_first -> correntropy
  - file_second -> correntropy.y
  - file_first -> sensor
  - generated.first -> correntropy
  - generated.second -> correntropy.y
  - generated.first -> sensor
  - correntropy -> estimates
  - correntropy -> save
layout: {file_first: [0, 0], file_second: [0, 130], generated: [0, 260], correntropy: [340, 0],
         sensor: [340, 180], save: [680, 0], estimates: [680, 130]}
