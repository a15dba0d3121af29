corrflow: 1
title: Heart rate
description: >-
  Measure the heart rate and its variability, and draw it under a close-up of the beats.
variables: {path: beats.png, shown: .., limit: ''}
parameters:
  path: The figure's file
  shown: The seconds in the close-up
  limit: The close-up shows only values within ± this
ports:
  inputs: {beats: [intervals, close_up.events], ecg: close_up, truth: close_up.truth}
blocks:
  intervals: {type: event_intervals}
  close_up: {type: time_plot, path: $path, span: $shown, limit: $limit, title: ECG}
  heart_rate: {type: event_plot, path: $path, title: Heart rate, field: per_minute}
connections:
  - intervals -> heart_rate
