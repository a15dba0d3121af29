corrflow: 1
title: Find anomalies in a series
description: >-
  Learns a series' level and seasons as it goes, and gives one dated alarm for each incident. Set
  recording to your file; without one it runs on a generated season with glitches and two incidents.
variables:
  recording: ''  # CSV, WAV or NPY
  channel: 0  # a column's name, or its number from 0
  season: auto  # or its period in samples, or several: [24, 168]
  threshold: 3.5  # higher gives fewer alarms
blocks:
  file: {type: file_source, path: $recording, channel: $channel, gaps: nan, enabled: recording}
  noise: {type: alpha_stable_noise, alpha: 1.9, scale: 0.2, length: 2000, enabled: not recording}
  generated:
    type: expression
    formula: >-
      x + 20 + 4 * sin(2 * pi * n / 48) * (1 - exp(-((n - 900) / 20) ^ 2))
      + 3 * exp(-((n - 1600) / 10) ^ 2)
  series: {type: gain, gain: 1}

  expect: {type: seasonal_predictor, season: $season}
  detect: {type: anomaly_detector, threshold: $threshold}
  save: {type: file_sink, path: anomalies.csv}
  overview: {type: time_plot, path: anomalies.png, title: The series and its anomalies}
  surprises: {type: time_plot, path: anomalies.png, title: Deviation from the level and the seasons}
connections:
  - file -> series
  - noise -> generated -> series
  - series -> expect
  - expect.deviation -> detect -> save
  - series -> overview
  - detect -> overview.events
  - expect.deviation -> surprises
  - detect -> surprises.events
