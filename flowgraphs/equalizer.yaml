corrflow: 1
title: Equalize a link with impulsive noise
description: >-
  Learns the channel from the first symbols and decides the rest, with the MEE equalizer and its
  baselines. Set recording to your baseband samples and training to their known first symbols;
  without them it runs on a generated link. Set sent too, to count the errors.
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

  source: {type: symbol_source, constellation: $constellation, length: $symbols, dtype: complex128, enabled: not recording}
  preamble: {type: head, samples: $unscored}
  pulses: {type: pulse_shaper, samples_per_symbol: $samples_per_symbol}
  channel:
    type: multipath_channel
    gains: [0.3+0.1j, 0.69+0.58j, -0.2+0.25j]
    delays: [0, samples_per_symbol, 2 * samples_per_symbol]
  noise:
    type: bernoulli_gaussian_noise
    sigma: 10^(-snr / 20)
    probability: $impulses
    impulse_sigma: 10
    dtype: complex128
    enabled: not recording
  generated: {type: add}
  received: {type: gain, gain: 1}
  known: {type: gain, gain: 1}
  truth: {type: gain, gain: 1}

  blanker: {type: blanker}
  lms:
    type: lms_equalizer
    length: $length
    constellation: $constellation
    samples_per_symbol: $samples_per_symbol
  blanker_lms:
    type: lms_equalizer
    length: $length
    constellation: $constellation
    samples_per_symbol: $samples_per_symbol
  mee_unrepaired:
    type: mee_equalizer
    repair: false
    length: $length
    constellation: $constellation
    samples_per_symbol: $samples_per_symbol
  lms_repaired:
    type: lms_equalizer
    repair: true
    length: $length
    constellation: $constellation
    samples_per_symbol: $samples_per_symbol
  mee:
    type: mee_equalizer
    length: $length
    constellation: $constellation
    samples_per_symbol: $samples_per_symbol

  lms_errors: {type: symbol_error_counter, skip: $unscored, tail: 16}
  blanker_lms_errors: {type: symbol_error_counter, skip: $unscored, tail: 16}
  mee_unrepaired_errors: {type: symbol_error_counter, skip: $unscored, tail: 16}
  lms_repaired_errors: {type: symbol_error_counter, skip: $unscored, tail: 16}
  mee_errors: {type: symbol_error_counter, skip: $unscored, tail: 16}
  mee_bits: {type: bit_error_counter, skip: $unscored, tail: 16}

  save: {type: file_sink, path: symbols.csv}
  before: {type: constellation_plot, path: equalizer.png, title: Received}
  after:
    type: constellation_plot
    path: equalizer.png
    title: Equalized
    labels: [LMS, MEE with repair]
    points: 4000
    limit: 2
  learning:
    type: learning_curve_plot
    path: equalizer.png
    title: Error
    labels: [LMS, Blanker and LMS, MEE alone, LMS with repair, MEE with repair]
controls: {snr: [0, 30], impulses: [0, 0.1]}
score: lowest mee_errors.symbol_error_rate
sweep:  # the error-rate curve
  vary: {snr: 'lin:4:20:9'}
  trials: 3
connections:
  - file -> received
  - source -> pulses -> channel -> generated.a
  - noise -> generated.b
  - generated -> received
  - training_file -> known
  - source -> preamble -> known
  - sent_file -> truth
  - source -> truth
  - received -> blanker
  - received -> lms
  - known -> lms.known
  - lms.decisions -> lms_errors
  - truth -> lms_errors.truth
  - blanker -> blanker_lms
  - known -> blanker_lms.known
  - blanker_lms.decisions -> blanker_lms_errors
  - truth -> blanker_lms_errors.truth
  - received -> mee_unrepaired
  - known -> mee_unrepaired.known
  - mee_unrepaired.decisions -> mee_unrepaired_errors
  - truth -> mee_unrepaired_errors.truth
  - received -> lms_repaired
  - known -> lms_repaired.known
  - lms_repaired.decisions -> lms_repaired_errors
  - truth -> lms_repaired_errors.truth
  - received -> mee
  - known -> mee.known
  - mee.decisions -> mee_errors
  - truth -> mee_errors.truth
  - mee.decisions -> mee_bits
  - truth -> mee_bits.truth
  - mee.decisions -> save
  - received -> before
  - lms -> after
  - mee -> after.second
  - lms.error -> learning
  - blanker_lms.error -> learning.second
  - mee.error -> learning.fifth
  - mee_unrepaired.error -> learning.third
  - lms_repaired.error -> learning.fourth
