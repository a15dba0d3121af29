corrflow: 1
title: Forecast a series
description: >-
  Finds a series' seasons, replaces its outliers, and forecasts it with an interval by the models
  that win a backtest. Set recording to your file; without one it runs on a generated season with
  outliers.
variables:
  recording: ''  # CSV, WAV or NPY
  channel: 0  # a column's name, or its number from 0
  future: auto  # how far to forecast: in samples, or such as 2 years
  season: auto  # or its period in samples, or several: [24, 168]
  level: 0.95  # of the interval
  horizon: 1  # how many samples ahead prediction.csv follows the known past
  shown: ..  # the part of the past in the figure, in seconds, rows or years
blocks:
  file: {type: file_source, path: $recording, channel: $channel, gaps: nan, enabled: recording}
  generated: {type: corrflow:stand_ins/season.yaml, enabled: not recording}

  forecast: {type: forecaster, steps: $future, season: $season, level: $level}
  columns: {type: merge_channels, names: [forecast, lower, upper]}
  save_forecast: {type: file_sink, path: forecast.csv}
  figure: {type: forecast_plot, path: forecast.png, title: Forecast, span: $shown}

  follow: {type: seasonal_predictor, season: $season, horizon: $horizon}
  save_prediction: {type: file_sink, path: prediction.csv}
connections:
  - file -> forecast
  - file -> figure
  - file -> follow
  - generated -> forecast
  - generated -> figure
  - generated -> follow
  - forecast -> columns -> save_forecast
  - forecast.lower -> columns.b
  - forecast.upper -> columns.c
  - forecast -> figure.forecast
  - forecast.lower -> figure.lower
  - forecast.upper -> figure.upper
  - follow -> save_prediction
