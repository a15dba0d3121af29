corrflow: 1
title: Predict a nonlinear series with kernel filters
description: >-
  Predicts each sample from its past with kernel LMS and the kernel RLS tracker, scores them beside
  a linear predictor against the last known value, and continues the series past its end. Set recording
  to your file; without one it runs on a noisy Mackey-Glass series.
variables:
  recording: ''  # CSV, WAV or NPY
  channel: 0  # a column's name, or its number from 0
  order: 10  # past samples behind each prediction
  horizon: 1  # how many samples ahead
  criterion: mse  # mcc, if the series has impulses
  future: 100  # samples to forecast past the end
  unscored: 200  # the first samples, while all are still learning
  shown: ('..' if recording else '200..300')  # the close-up, in seconds, rows or years
blocks:
  file: {type: file_source, path: $recording, channel: $channel, enabled: recording}
  chaos: {type: mackey_glass_source, length: 3000, enabled: not recording}
  noise: {type: gaussian_noise, sigma: 0.01, enabled: not recording}
  generated: {type: add}
  series: {type: gain, gain: 1}

  klms:
    type: klms_predictor
    order: $order
    horizon: $horizon
    criterion: $criterion
    forecast_length: $future
  krls:
    type: krlst_predictor
    order: $order
    horizon: $horizon
    criterion: $criterion
    forecast_length: $future
  linear: {type: linear_predictor, order: $order, horizon: $horizon, forecast_length: $future}

  klms_score: {type: forecast_score, lag: $horizon, skip: $unscored}
  krls_score: {type: forecast_score, lag: $horizon, skip: $unscored}
  linear_score: {type: forecast_score, lag: $horizon, skip: $unscored}

  save_prediction: {type: file_sink, path: prediction.csv}
  save_forecast: {type: file_sink, path: forecast.csv}
  close_up:
    type: time_plot
    path: forecast.png
    title: The series and its predictions
    span: $shown
    labels: [Series, Kernel RLS, Linear]
  learning:
    type: learning_curve_plot
    path: forecast.png
    title: Prediction error
    labels: [Kernel LMS, Kernel RLS, Linear]
  beyond:
    type: time_plot
    path: forecast.png
    title: Past the end, each running on its own predictions
    labels: [Kernel LMS, Kernel RLS, Linear]
connections:
  - file -> series
  - chaos -> generated.a
  - noise -> generated.b
  - generated -> series
  - series -> klms -> klms_score
  - series -> krls -> krls_score
  - series -> linear -> linear_score
  - series -> klms_score.truth
  - series -> krls_score.truth
  - series -> linear_score.truth
  - krls -> save_prediction
  - krls.forecast -> save_forecast
  - series -> close_up
  - krls -> close_up.second
  - linear -> close_up.third
  - klms.error -> learning
  - krls.error -> learning.second
  - linear.error -> learning.third
  - klms.forecast -> beyond
  - krls.forecast -> beyond.second
  - linear.forecast -> beyond.third
