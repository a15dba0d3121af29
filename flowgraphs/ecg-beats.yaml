corrflow: 1
title: Heartbeats in an ECG
description: >-
  Finds every beat, writes their times, and measures the heart rate and its variability. Set
  recording to your file; without one it runs on a generated ECG with artefacts.
variables:
  recording: ''  # WFDB (.hea), EDF, WAV, CSV or NPY
  channel: 0  # or empty to use all the channels together, if they are all ECG leads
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
  save: {type: file_sink, path: beats.csv}
  rhythm:
    type: corrflow:parts/heart-rate.yaml
    path: beats.png
    shown: $shown
    limit: null if recording else 2.5
connections:
  - file -> ecg -> detect -> save
  - detect -> rhythm
  - ecg -> rhythm.ecg
  - detect -> score
  - annotated -> score.truth
  - annotated -> rhythm.truth
  - generated -> ecg
  - generated.beats -> score.truth
  - generated.beats -> rhythm.truth
layout: {file: [0, 60], generated: [0, 200], ecg: [260, 60], detect: [520, 60],
         annotated: [520, 270], save: [780, 0], rhythm: [780, 130], score: [780, 290]}
