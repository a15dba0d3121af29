corrflow: 1
title: Equalize a link with impulsive noise
description: >-
  Learns the channel from the first symbols and decides the rest. Set recording to your baseband
  samples, training to their known first symbols, and sent to count the errors. Without them it runs
  on a generated link: clear symbols, and it runs endlessly under its sliders.
variables:
  recording: ''  # SigMF, raw IQ, NPY, WAV or CSV, with carrier and clock recovered; else use psk-receiver
  training: ''  # a file with the first symbols; without it, a recording is equalized blindly
  sent: ''  # a file with all the symbols, as many as the recording holds
  iq: false  # true if the recording has I and Q as two channels
  symbols_iq: false  # true if the files of symbols have
  constellation: qpsk
  samples_per_symbol: 1
  length: 11 * samples_per_symbol
  unscored: 1000  # the first symbols; the generated link trains on as many
  symbols: 50000  # of the generated link; empty to run until you stop it
  snr: 20  # of the generated link, in dB
  impulses: 0.01  # the share of its samples that are struck, at ten times the signal
blocks:
  file: {type: file_source, path: $recording, iq: $iq, enabled: recording}
  training_file: {type: file_source, path: $training, iq: $symbols_iq, enabled: training}
  sent_file: {type: file_source, path: $sent, iq: $symbols_iq, enabled: sent}
  generated:
    type: corrflow:stand_ins/symbols.yaml
    constellation: $constellation
    symbols: $symbols
    known: unscored
    samples_per_symbol: samples_per_symbol
    snr: snr
    impulses: impulses
    enabled: not recording

  mee:
    type: mee_equalizer
    length: $length
    constellation: $constellation
    samples_per_symbol: $samples_per_symbol
  mee_errors: {type: symbol_error_counter, skip: $unscored, tail: 16}

  save: {type: file_sink, path: symbols.csv, enabled: recording or symbols}
  plot:
    type: constellation_plot
    path: equalizer.png
    title: The latest symbols
    labels: [received, equalized]
    limit: 2
controls: {snr: [0, 30], impulses: [0, 0.1]}
score: lowest mee_errors.symbol_error_rate
sweep:  # the error-rate curve
  vary: {snr: 'lin:4:20:9'}
  trials: 3
connections:
  - file -> mee
  - training_file -> mee.known
  - mee.decisions -> save
  - file -> plot
  - mee -> plot.second
  - mee.decisions -> mee_errors
  - sent_file -> mee_errors.truth
  - generated -> mee
  - generated -> plot
  - generated.training -> mee.known
  - generated.sent -> mee_errors.truth
layout: {file: [0, 0], training_file: [0, 120], generated: [0, 240], mee: [340, 40],
         sent_file: [340, 310], save: [680, 130], plot: [680, 0], mee_errors: [680, 260]}
