corrflow: 1
title: Identify a system under impulses
description: >-
  Learns the FIR filter that turns a system's input into its measured output, with robust filters
  beside NLMS. Set recording to a file with both signals; without one it runs on a generated
  system whose output is struck by impulses.
variables:
  recording: ''  # WAV, CSV or NPY, with two channels
  input: 0  # the channels, by name or by number from 0
  output: 1
  length: 16
  unscored: 2000  # the first samples, while all are still learning
blocks:
  input_file: {type: file_source, path: $recording, channel: $input, enabled: recording}
  output_file: {type: file_source, path: $recording, channel: $output, enabled: recording}

  probe: {type: gaussian_noise, length: 8000, enabled: not recording}
  system: {type: fir_filter, taps: [0.1, 0.45, 0.7, 0.3, -0.25, -0.3, -0.05, 0.15, 0.1, -0.04]}
  noise: {type: bernoulli_gaussian_noise, sigma: 0.1, impulse_sigma: 10, enabled: not recording}
  generated: {type: add}
  x: {type: gain, gain: 1}
  measured: {type: gain, gain: 1}
  # A recording has no clean output, so it is scored against the measured one.
  as_measured: {type: gain, gain: 1, enabled: recording}
  truth: {type: gain, gain: 1}

  # A model of the system includes its offset.
  nlms: {type: nlms_filter, length: $length, keep_baseline: false}
  mcc: {type: mcc_filter, length: $length, keep_baseline: false}
  mee: {type: mee_filter, length: $length, keep_baseline: false}
  batch: {type: batch_mee_filter, length: $length, keep_baseline: false}

  nlms_score: {type: error_score, skip: $unscored}
  mcc_score: {type: error_score, skip: $unscored}
  mee_score: {type: error_score, skip: $unscored}
  batch_score: {type: error_score, skip: $unscored}
  nlms_miss: {type: subtract}
  mcc_miss: {type: subtract}
  mee_miss: {type: subtract}

  save: {type: file_sink, path: taps.csv}
  observed: {type: time_plot, path: identification.png, title: Measured output}
  learning:
    type: learning_curve_plot
    path: identification.png
    title: Error of the model's output
    labels: [NLMS, MCC, MEE]
connections:
  - input_file -> x
  - output_file -> measured
  - output_file -> as_measured -> truth
  - probe -> x
  - probe -> system -> generated.a
  - noise -> generated.b
  - generated -> measured -> observed
  - system -> truth
  - x -> nlms -> nlms_score
  - measured -> nlms.desired
  - truth -> nlms_score.truth
  - x -> mcc -> mcc_score
  - measured -> mcc.desired
  - truth -> mcc_score.truth
  - x -> mee -> mee_score
  - measured -> mee.desired
  - truth -> mee_score.truth
  - x -> batch -> batch_score
  - measured -> batch.desired
  - truth -> batch_score.truth
  - nlms -> nlms_miss -> learning
  - truth -> nlms_miss.b
  - mcc -> mcc_miss -> learning.second
  - truth -> mcc_miss.b
  - mee -> mee_miss -> learning.third
  - truth -> mee_miss.b
  - batch.weights -> save
