corrflow: 1
title: Heartbeats in an ECG
description: >-
  Finds every beat, writes their times, and measures the heart rate and its variability. Set
  recording to your file; without one it runs on a generated ECG with artefacts.
variables:
  recording: ''  # WFDB (.hea), EDF, WAV, CSV or NPY
  channel: 0  # or '' to use all the channels together, if they are all ECG leads
  rate: ''  # in Hz, for a file that does not say
  template: auto  # or a file, or the time span of one clean beat, such as 0.98..1.08
  annotations: ''  # the true beats (.atr or .csv), to score against
  shown: 0..10  # the seconds in the close-up
blocks:
  file: {type: file_source, path: $recording, channel: $channel, rate: $rate, enabled: recording}
  annotated: {type: event_source, path: $annotations, labels: [beats], enabled: annotations}
  generated: {type: corrflow:stand_ins/ecg.yaml, enabled: not recording}

  ecg: {type: fill_gaps}  # recorders mark lost samples as NaN
  detect:
    type: correntropy_pulse_tracker
    pulse_duration: 0.1  # min_gap is twice that, and a heart cannot beat again sooner
    max_gap: 3  # it warns of longer pauses
    template: $template
  score: {type: detection_score, tolerance: 0.15}  # the usual window for scoring beat detectors
  rhythm: {type: event_intervals}

  save: {type: file_sink, path: beats.csv}
  close_up:
    type: time_plot
    path: beats.png
    title: ECG
    span: $shown
    limit: null if recording else 2.5
  heart_rate: {type: event_plot, path: beats.png, title: Heart rate, field: per_minute}
connections:
  - file -> ecg
  - generated -> ecg
  - ecg -> detect -> save
  - ecg -> close_up
  - detect -> close_up.events
  - detect -> rhythm -> heart_rate
  - detect -> score
  - annotated -> score.truth
  - annotated -> close_up.truth
  - generated.beats -> score.truth
  - generated.beats -> close_up.truth
