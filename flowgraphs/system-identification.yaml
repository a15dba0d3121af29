corrflow: 1
title: Identify a system under impulses
description: >-
  Learns the FIR filter that turns a system's input into its measured output. Set recording to a
  file with both signals; without one it runs on a generated system whose output is struck by
  impulses. A recording has no clean output, so it is scored against the measured one.
variables:
  recording: ''  # WAV, CSV or NPY, with two channels
  input: 0  # the channels, by name or by number from 0
  output: 1
  length: 16
  unscored: 10 * length if recording else 2000  # the first samples, while the filter is still learning
blocks:
  input_file: {type: file_source, path: $recording, channel: $input, enabled: recording}
  output_file: {type: file_source, path: $recording, channel: $output, enabled: recording}
  generated: {type: corrflow:stand_ins/system.yaml, enabled: not recording}

  # A model of the system includes its offset.
  batch: {type: batch_mee_filter, length: $length, keep_baseline: false}
  mcc: {type: mcc_filter, length: $length, keep_baseline: false}  # it follows a system that changes
  mcc_score: {type: error_score, skip: $unscored}

  save: {type: file_sink, path: taps.csv}
  figure: {type: corrflow:parts/identification-figure.yaml, path: identification.png}
connections:
  - input_file -> batch
  - input_file -> mcc -> mcc_score
  - output_file -> batch.desired
  - output_file -> mcc.desired
  - output_file -> mcc_score.truth
  - generated.input -> batch
  - generated.input -> mcc
  - generated.measured -> batch.desired
  - generated.measured -> mcc.desired
  - generated.clean -> mcc_score.truth
  - batch.weights -> save
  - batch.weights -> figure
  - mcc -> figure.output
  - output_file -> figure.truth
  - generated.clean -> figure.truth
layout: {input_file: [0, 0], output_file: [0, 120], generated: [0, 240], batch: [340, 0],
         mcc: [340, 170], save: [680, 0], figure: [680, 120], mcc_score: [680, 260]}
