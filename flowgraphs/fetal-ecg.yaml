corrflow: 1
title: An unborn child's heartbeats
description: >-
  Subtracts the mother's beats from abdominal leads, separates what is left, and finds the child's
  beats in the source that has their rhythm. Set recording to your file; without one it runs on two
  generated hearts.
variables:
  recording: ''  # WFDB (.hea), EDF, CSV or NPY, at 200 Hz or more
  channels: ''  # two or more leads, such as [0, 1, 2]; '' for all
  rate: ''  # in Hz, for a file that does not say
  annotations: ''  # the child's true beats (.fqrs or .csv), to score against
  shown: 4..9  # the seconds in the close-up
blocks:
  file: {type: file_source, path: $recording, channel: $channels, rate: $rate, gaps: interpolate, enabled: recording}
  annotated: {type: event_source, path: $annotations, enabled: annotations}
  generated: {type: corrflow:stand_ins/two-hearts.yaml, enabled: not recording}

  gapless: {type: fill_gaps}  # recorders mark lost samples as NaN
  band: {type: band_pass, low: 10, high: 70, zero_phase: true}
  mother: {type: correntropy_pulse_tracker, min_gap: 0.35}
  without_mother: {type: subtract_average}
  separate: {type: ica}
  source: {type: rhythmic_source}  # 100 to 214 beats a minute
  child: {type: correntropy_pulse_tracker, pulse_duration: 0.05, min_gap: 0.28, max_gap: 0.75}
  rhythm: {type: event_intervals}
  score: {type: detection_score, tolerance: 0.05}

  save: {type: file_sink, path: fetal-beats.csv}
  abdomen: {type: time_plot, path: fetal-ecg.png, span: $shown, title: The leads and the mother's beats}
  close_up: {type: time_plot, path: fetal-ecg.png, span: $shown, title: The child's source and beats}
  heart_rate: {type: event_plot, path: fetal-ecg.png, title: The child's heart rate, field: per_minute}
connections:
  - generated -> gapless
  - generated.beats -> score.truth
  - file -> gapless -> band -> without_mother -> separate -> source -> child -> save
  - band -> mother -> without_mother.events
  - child -> rhythm -> heart_rate
  - child -> score
  - annotated -> score.truth
  - band -> abdomen
  - mother -> abdomen.events
  - source -> close_up
  - child -> close_up.events
  - annotated -> close_up.truth
