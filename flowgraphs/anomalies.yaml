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
  generated: {type: corrflow:stand_ins/incidents.yaml, enabled: not recording}

  expect: {type: seasonal_predictor, season: $season}
  detect: {type: anomaly_detector, threshold: $threshold}
  save: {type: file_sink, path: anomalies.csv}
  overview: {type: time_plot, path: anomalies.png, title: The series and its anomalies}
  surprises: {type: time_plot, path: anomalies.png, title: Deviation from the level and the seasons}
connections:
  - file -> expect
  - file -> overview
  - generated -> expect
  - generated -> overview
  - expect.deviation -> detect -> save
  - detect -> overview.events
  - expect.deviation -> surprises
  - detect -> surprises.events
