corrflow: 1
title: Cancel noise with references
description: >-
  Subtracts from a primary signal all that reference sensors can predict of it. Set recording to a
  file with all the signals; without one it cleans a generated ECG of coloured noise.
variables:
  recording: ''  # WAV, CSV, NPY, EDF or WFDB
  primary: 0  # the signal with the noise, by name or by number from 0
  reference: 1  # the noise alone: one channel, or several such as [5, 6, 7]
  length: auto  # taps on each reference
  clean: ''  # a file with the signal alone, to score against
  unscored: 0  # the first samples, to leave out of that score
  shown: 2..6  # the close-up, in seconds, or in samples if there is no rate
blocks:
  primary_file: {type: file_source, path: $recording, channel: $primary, gaps: interpolate, enabled: recording}
  reference_file: {type: file_source, path: $recording, channel: $reference, gaps: interpolate, enabled: recording}
  clean_file: {type: file_source, path: $clean, enabled: clean}
  generated: {type: corrflow:stand_ins/interference.yaml, enabled: not recording}

  cancel: {type: noise_canceller, length: $length}
  score: {type: error_score, skip: $unscored}

  save: {type: file_sink, path: cleaned.*, like: $recording, clip: true}
  plot:
    type: time_plot
    path: cancellation.png
    span: $shown
    title: Before and after
    labels: [primary, cleaned]
connections:
  - reference_file -> cancel
  - primary_file -> cancel.desired
  - primary_file -> plot
  - clean_file -> score.truth
  - generated.reference -> cancel
  - generated.primary -> cancel.desired
  - generated.primary -> plot
  - generated.clean -> score.truth
  - cancel.error -> save
  - cancel.error -> plot.second
  - cancel.error -> score
layout: {reference_file: [0, 0], primary_file: [0, 130], generated: [0, 260], cancel: [340, 60],
         clean_file: [340, 320], save: [680, 0], plot: [680, 140], score: [680, 300]}
