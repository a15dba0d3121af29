corrflow: 1
title: Predict a nonlinear series with kernel filters
description: >-
  Predicts each sample from its past with the kernel RLS tracker, scores that against the last known
  value, and continues the series past its end. Set recording to your file; without one it runs on a
  noisy Mackey-Glass series.
variables:
  recording: ''  # CSV, WAV or NPY
  channel: 0  # a column's name, or its number from 0
  order: 10  # past samples behind each prediction
  horizon: 1  # how many samples ahead
  criterion: mse  # mcc, if the series has impulses
  future: 100  # samples to forecast past the end
  unscored: 110  # the first samples: its warm-up, which ends 100 after the first `order`
  shown: ('..' if recording else '200..300')  # the close-up, in seconds, rows or years
blocks:
  file: {type: file_source, path: $recording, channel: $channel, enabled: recording}
  generated: {type: corrflow:stand_ins/chaos.yaml, enabled: not recording}

  krls:
    type: krlst_predictor
    order: $order
    horizon: $horizon
    criterion: $criterion
    forecast_length: $future
  krls_score: {type: forecast_score, lag: $horizon, skip: $unscored}

  save_prediction: {type: file_sink, path: prediction.csv}
  save_forecast: {type: file_sink, path: forecast.csv}
  close_up:
    type: time_plot
    path: forecast.png
    title: The series and its predictions
    span: $shown
    labels: [Series, Prediction]
  beyond: {type: time_plot, path: forecast.png, title: 'Past the end, on its own predictions'}
connections:
  - file -> krls
  - file -> krls_score.truth
  - file -> close_up
  - generated -> krls
  - generated -> krls_score.truth
  - generated -> close_up
  - krls -> krls_score
  - krls -> save_prediction
  - krls.forecast -> save_forecast
  - krls -> close_up.second
  - krls.forecast -> beyond
