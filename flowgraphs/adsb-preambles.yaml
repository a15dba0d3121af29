corrflow: 1
title: ADS-B preambles on a busy channel
description: >-
  Finds where aircraft's Mode S messages start, for a decoder to try. Set recording to I/Q samples
  from 1090 MHz at 2 MS/s, such as rtl_sdr's .cu8; without one it runs on generated messages among
  the replies of older transponders.
variables:
  recording: ''  # .cu8, .cs16, .cf32, SigMF or NPY
  messages: ''  # a CSV of the times at which true messages start, to score against
  similarity: 0.82  # lower it to find more messages, among more candidates
  shown: 0..0.001  # the seconds in the figure
blocks:
  file: {type: file_source, path: $recording, rate: 2e6, enabled: recording}
  generated: {type: corrflow:stand_ins/transponders.yaml, enabled: not recording}

  # The carrier may be a megahertz off, so only the magnitude has a known shape.
  magnitude: {type: magnitude}
  detect:
    type: matched_filter
    # The preamble's four pulses on time, 0.3 samples late and 0.3 early. Each row has its mean
    # taken off, so that the gaps count as much as the pulses, and the traffic's level not at all.
    template:
      - [0.75, -0.25, 0.75, -0.25, -0.25, -0.25, -0.25, 0.75,
         -0.25, 0.75, -0.25, -0.25, -0.25, -0.25, -0.25, -0.25]
      - [0.45, 0.05, 0.45, 0.05, -0.25, -0.25, -0.25, 0.45,
         0.05, 0.45, 0.05, -0.25, -0.25, -0.25, -0.25, -0.25]
      - [0.47, 0.07, 0.47, -0.23, -0.23, -0.23, 0.07, 0.47,
         0.07, 0.47, -0.23, -0.23, -0.23, -0.23, -0.23, -0.23]
    # Here the noise is other traffic, as strong as the message. Shape must decide, not strength.
    threshold: 1
    min_similarity: similarity
  upright: {type: select_events, field: amplitude, low: 0}

  save: {type: file_sink, path: preambles.csv}
  report: {type: corrflow:parts/preamble-report.yaml, path: preambles.png, shown: $shown, messages: $messages}
connections:
  - file -> magnitude -> detect
  - detect.detections -> upright -> save
  - upright -> report.candidates
  - magnitude -> report.magnitude
  - generated -> magnitude
  - generated.messages -> report.truth
layout: {file: [0, 40], generated: [0, 180], magnitude: [260, 40], detect: [520, 40],
         upright: [780, 70], save: [1040, 0], report: [1040, 140]}
