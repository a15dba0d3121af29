corrflow: 1
title: Cancel noise with a reference
description: >-
  Subtracts from a primary signal all that a reference sensor can predict of it. Set recording to a
  file with both signals; without one it cleans a generated ECG, whose beats are impulses to an
  adaptive filter and throw NLMS off.
variables:
  recording: ''  # WAV, CSV, NPY or WFDB, with two channels
  primary: 0  # the signal and the noise, by name or by number from 0
  reference: 1  # the noise alone
  clean: ''  # a file with the signal alone, to score against
  length: 16
  step_size: 0.02  # small, as the signal itself disturbs the weights
  unscored: 7200  # the first samples, while all are still learning
  shown: 25..29  # the close-up, in seconds, or in samples if there is no rate
blocks:
  primary_file: {type: file_source, path: $recording, channel: $primary, enabled: recording}
  reference_file: {type: file_source, path: $recording, channel: $reference, enabled: recording}
  clean_file: {type: file_source, path: $clean, enabled: clean}

  heart: {type: ecg_source, length: 60 * 360, enabled: not recording}
  interference: {type: gaussian_noise, length: 60 * 360, rate: 360, enabled: not recording}
  coupling: {type: fir_filter, taps: [0.2, 0.5, -0.3, 0.1, 0.05]}
  generated: {type: add}
  noisy: {type: gain, gain: 1}
  sensor: {type: gain, gain: 1}
  truth: {type: gain, gain: 1}

  # Without a bias, the signal keeps its baseline.
  nlms: {type: nlms_filter, length: $length, step_size: $step_size, track_offset: false}
  mcc: {type: mcc_filter, length: $length, step_size: $step_size, track_offset: false}
  mee: {type: mee_filter, length: $length, step_size: $step_size, track_offset: false}

  noisy_score: {type: error_score, skip: $unscored}
  nlms_score: {type: error_score, skip: $unscored}
  mcc_score: {type: error_score, skip: $unscored}
  mee_score: {type: error_score, skip: $unscored}

  save: {type: file_sink, path: cleaned.npy}
  before: {type: time_plot, path: cancellation.png, span: $shown, title: Primary}
  after: {type: time_plot, path: cancellation.png, span: $shown, title: Cleaned, labels: [NLMS, MEE]}
connections:
  - primary_file -> noisy
  - reference_file -> sensor
  - clean_file -> truth
  - heart -> generated.a
  - heart -> truth
  - interference -> sensor
  - interference -> coupling -> generated.b
  - generated -> noisy -> before
  - noisy -> noisy_score
  - truth -> noisy_score.truth
  - sensor -> nlms
  - noisy -> nlms.desired
  - nlms.error -> nlms_score
  - truth -> nlms_score.truth
  - sensor -> mcc
  - noisy -> mcc.desired
  - mcc.error -> mcc_score
  - truth -> mcc_score.truth
  - sensor -> mee
  - noisy -> mee.desired
  - mee.error -> mee_score
  - truth -> mee_score.truth
  - mee.error -> save
  - nlms.error -> after
  - mee.error -> after.second
