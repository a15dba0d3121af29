corrflow: 1
title: Heartbeats in an ECG
description: >-
  Removes the baseline, finds the beats with the correntropy matched filter, and writes their
  times. Set recording to your file; without one it runs on a generated ECG with artefacts.
variables:
  recording: ''  # WFDB (.hea), WAV, CSV or NPY
  channel: 0
  rate: ''  # in Hz, for a file that does not say
  template: auto  # or a file, or the time span of one clean beat, such as 0.98..1.08
  annotations: ''  # the true beats (.atr or .csv), to score against
  shown: 0..10  # the seconds in the close-up
blocks:
  file: {type: file_source, path: $recording, channel: $channel, rate: $rate, enabled: recording}
  annotated: {type: event_source, path: $annotations, labels: [beats], enabled: annotations}

  heart: {type: ecg_source, length: 120 * 360, enabled: not recording}
  breathing: {type: sine_source, frequency: 0.25, amplitude: 0.5, rate: 360, enabled: not recording}
  artefacts: {type: alpha_stable_noise, alpha: 1.2, scale: 0.03, enabled: not recording}
  wandering: {type: add}
  generated: {type: add}

  # A median keeps impulses sharp. A high-pass filter would smear them into beats.
  baseline: {type: running_median, duration: 0.2}
  detect:
    type: correntropy_matched_filter
    template: $template
    pulse_duration: 0.1
    false_alarm: 1e-4
    min_gap: 0.2  # a heart cannot beat again sooner
    min_amplitude: 0.3  # P and T waves fit too, but weakly
    mark: peak
  score: {type: detection_score, tolerance: 0.075}

  save: {type: file_sink, path: beats.csv}
  close_up:
    type: time_plot
    path: beats.png
    title: ECG without its baseline
    span: $shown
    limit: null if recording else 2.5
  evidence: {type: time_plot, path: beats.png, span: $shown, title: Matched filter score}
  overview:
    type: time_plot
    path: beats.png
    title: The whole recording
    limit: null if recording else 10
connections:
  - file -> baseline
  - heart -> wandering.a
  - breathing -> wandering.b
  - wandering -> generated.a
  - artefacts -> generated.b
  - generated -> baseline
  - baseline.residual -> detect -> evidence
  - detect.detections -> save
  - detect.detections -> score
  - heart.pulses -> score.truth
  - annotated -> score.truth
  - baseline.residual -> close_up
  - detect.detections -> close_up.events
  - heart.pulses -> close_up.truth
  - annotated -> close_up.truth
  - baseline.residual -> overview
  - detect.detections -> overview.events
