corrflow: 1
title: Cancel noise with references
description: >-
  Subtracts from a primary signal all that reference sensors can predict of it. Set recording to a
  file with all the signals; without one it cleans a generated ECG of coloured noise. NLMS runs
  beside it where both can be scored.
variables:
  recording: ''  # WAV, CSV, NPY, EDF or WFDB
  primary: 0  # the signal with the noise, by name or by number from 0
  reference: 1  # the noise alone: one channel, or several such as [5, 6, 7]
  length: auto  # taps on each reference
  clean: ''  # a file with the signal alone, to score against
  unscored: 7200  # the first samples, while NLMS is still learning
  step_size: 0.02  # of NLMS; small, as the signal itself disturbs its weights
  shown: 2..6  # the close-up, in seconds, or in samples if there is no rate
blocks:
  primary_file: {type: file_source, path: $recording, channel: $primary, gaps: interpolate, enabled: recording}
  reference_file: {type: file_source, path: $recording, channel: $reference, gaps: interpolate, enabled: recording}
  clean_file: {type: file_source, path: $clean, enabled: clean}

  heart: {type: ecg_source, length: 60 s, enabled: not recording}
  hiss: {type: gaussian_noise, length: 60 s, rate: 360, enabled: not recording}
  interference: {type: low_pass, cutoff: 30, order: 1}
  coupling: {type: fir_filter, taps: [0.4, 1, -0.6, 0.2, 0.1]}
  generated: {type: add}
  noisy: {type: gain, gain: 1}

  cancel: {type: noise_canceller, length: $length}
  nlms: {type: nlms_filter, joint: true, step_size: $step_size, enabled: clean or not recording}
  cancel_score: {type: error_score, skip: $unscored}
  nlms_score: {type: error_score, skip: $unscored}

  save: {type: file_sink, path: cleaned.*, like: $recording, clip: true}
  before: {type: time_plot, path: cancellation.png, span: $shown, title: Primary}
  after: {type: time_plot, path: cancellation.png, span: $shown, title: Cleaned}
connections:
  - heart -> generated.a
  - hiss -> interference -> coupling -> generated.b
  - generated -> noisy
  - interference -> cancel
  - interference -> nlms
  - heart -> cancel_score.truth
  - heart -> nlms_score.truth
  - primary_file -> noisy -> before
  - reference_file -> cancel
  - reference_file -> nlms
  - clean_file -> cancel_score.truth
  - clean_file -> nlms_score.truth
  - noisy -> cancel.desired
  - noisy -> nlms.desired
  - cancel.error -> save
  - cancel.error -> after
  - cancel.error -> cancel_score
  - nlms.error -> nlms_score
