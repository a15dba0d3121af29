corrflow: 1
title: An unborn child's heartbeats
description: >-
  Subtracts the mother's beats from abdominal leads, separates what is left, and finds the child's
  beats in the source that has their rhythm. Set recording to your file; without one it runs on two
  generated hearts.
variables:
  recording: ''  # WFDB (.hea), EDF, CSV or NPY, at 200 Hz or more
  channels: ''  # two or more leads, such as [0, 1, 2]; empty for all
  rate: ''  # in Hz, for a file that does not say
  annotations: ''  # the child's true beats (.fqrs or .csv), to score against
  shown: 4..9  # the seconds in the close-up
blocks:
  file: {type: file_source, path: $recording, channel: $channels, rate: $rate, gaps: interpolate, enabled: recording}
  generated: {type: corrflow:stand_ins/two-hearts.yaml, enabled: not recording}

  without_mother: {type: corrflow:parts/without-mother.yaml}
  separate: {type: ica}
  source: {type: rhythmic_source}  # 100 to 214 beats a minute
  child: {type: correntropy_pulse_tracker, pulse_duration: 0.05, min_gap: 0.28, max_gap: 0.75}

  save: {type: file_sink, path: fetal-beats.csv}
  report: {type: corrflow:parts/fetal-report.yaml, path: fetal-ecg.png, shown: $shown, annotations: $annotations}
connections:
  - file -> without_mother -> separate -> source -> child -> save
  - child -> report
  - source -> report.source
  - without_mother.filtered -> report.leads
  - without_mother.beats -> report.mother
  - generated -> without_mother
  - generated.beats -> report.truth
layout: {file: [0, 0], generated: [0, 140], without_mother: [260, 0], separate: [520, 0],
         source: [780, 0], child: [1040, 0], save: [1300, 0], report: [1300, 120]}
