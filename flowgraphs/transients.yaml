corrflow: 1
title: Transients and their repetition rate
description: >-
  Finds the knocks, glitches or ringing in a vibration or oscilloscope capture, and says whether
  they repeat, and how often. Set recording to your file; without one it runs on a generated
  bearing whose fault strikes 107 times a second, beneath the hum of its shaft.
variables:
  recording: ''  # WAV, CSV, MAT or NPY
  channel: 0
  variable: ''  # which array, for a MAT file that has several
  rate: ''  # in Hz, for a file that does not say
  window: 31  # samples, odd; what is slower than this is background
  low: 0  # the band that rings, in Hz, if you know it
  high: 0
  factor: 6  # the threshold, in standard deviations of the envelope
  min_gap: 0 if recording else 0.001  # seconds; transients with less between them are one
  false_alarm: 1e-3  # the greatest chance that noise alone is said to repeat
  frame: 16384  # samples in each spectrum; more resolve finer
  shown: ..  # the seconds in the first two panels, such as 0..0.2
blocks:
  file:
    type: file_source
    path: $recording
    variable: $variable
    channel: $channel
    rate: $rate
    enabled: recording
  generated: {type: corrflow:stand_ins/bearing.yaml, enabled: not recording}

  envelope: {type: corrflow:parts/brief-envelope.yaml, window: window, low: low, high: high}
  detect: {type: threshold, factor: factor, min_gap: min_gap}
  # Transients that repeat can be told from the noise even where none stands out by itself.
  repetition: {type: repetition_rate, false_alarm: false_alarm}
  transients: {type: merge_events, min_gap: min_gap}

  save: {type: file_sink, path: transients.csv}
  report: {type: corrflow:parts/transient-report.yaml, path: transients.png, shown: $shown, frame: frame}
connections:
  - file -> envelope -> detect -> transients -> save
  - file -> repetition
  - repetition.strikes -> transients.b
  - transients -> report
  - envelope -> report.envelope
  - repetition.envelope -> report.whitened
  - file -> report.capture
  - generated -> envelope
  - generated -> repetition
  - generated -> report.capture
  - generated.strikes -> report.truth
layout: {file: [0, 0], generated: [0, 150], envelope: [260, 0], detect: [520, 0],
         repetition: [520, 140], transients: [780, 0], save: [1040, 0], report: [1040, 130]}
