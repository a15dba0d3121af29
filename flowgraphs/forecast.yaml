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
  noise: {type: alpha_stable_noise, alpha: 1.5, scale: 0.4, length: 720, enabled: not recording}
  generated: {type: expression, formula: x + 20 + n / 100 + 4 * sin(2 * pi * n / 24) ^ 3}
  series: {type: gain, gain: 1}

  forecast: {type: forecaster, steps: $future, season: $season, level: $level}
  columns: {type: merge_channels, names: [forecast, lower, upper]}
  save_forecast: {type: file_sink, path: forecast.csv}
  figure: {type: forecast_plot, path: forecast.png, title: Forecast, span: $shown}

  follow: {type: seasonal_predictor, season: $season, horizon: $horizon}
  save_prediction: {type: file_sink, path: prediction.csv}
connections:
  - file -> series
  - noise -> generated -> series
  - series -> forecast -> columns -> save_forecast
  - forecast.lower -> columns.b
  - forecast.upper -> columns.c
  - series -> figure
  - forecast -> figure.forecast
  - forecast.lower -> figure.lower
  - forecast.upper -> figure.upper
  - series -> follow -> save_prediction
