corrflow: 1
title: Receive PSK or QAM bursts
description: >-
  Finds each burst, synchronises to it, and gives its symbols, with the constellation and the offsets
  against time. For BPSK it also decodes AX.25 frames. Set recording, symbol_rate and, for receiver
  audio, centre; without a recording it runs on a generated link with impulses.
variables:
  recording: ''  # receiver audio, SigMF, raw IQ or NPY
  rate: ''  # in Hz, for a file that does not say
  iq: false  # true if the recording has I and Q as two channels
  symbol_rate: 9600
  centre: 0  # in Hz; audio needs it, such as 12000
  constellation: bpsk
  rolloff: 0.35
  preamble: ''  # a file with the known first symbols of each burst, if there are any
  ax25: true  # false if the symbols are no AX.25 frames
  snr: 10  # Es/N0 of the generated link, in dB
  impulses: 0.01  # the share of its samples that are struck, at ten times the signal
blocks:
  file: {type: file_source, path: $recording, rate: $rate, iq: $iq, enabled: recording}
  generated:
    type: corrflow:stand_ins/radio-link.yaml
    constellation: $constellation
    symbol_rate: symbol_rate
    rolloff: rolloff
    snr: snr
    impulses: impulses
    enabled: not recording

  receiver:
    type: receiver
    symbol_rate: symbol_rate
    centre: centre
    constellation: $constellation
    rolloff: rolloff
    preamble: $preamble
  deframe: {type: ax25_deframer, enabled: recording and ax25}

  symbols: {type: file_sink, path: symbols.npy}
  packets: {type: file_sink, path: packets.csv}
  frames: {type: file_sink, path: frames.csv}
  quality:
    type: corrflow:parts/link-quality.yaml
    path: receiver.png
    constellation: $constellation
    snr: snr
sweep:  # the error-rate curve, beside theory
  vary: {snr: 'lin:4:14:6', impulses: [0, 0.01]}
  trials: 2
connections:
  - file -> receiver -> deframe -> frames
  - receiver -> symbols
  - receiver.packets -> packets
  - receiver -> quality
  - receiver.decisions -> quality.decisions
  - receiver.offsets -> quality.offsets
  - generated -> receiver
  - generated.sent -> quality.sent
layout: {file: [0, 100], generated: [0, 250], receiver: [260, 100], symbols: [520, 0],
         deframe: [520, 110], frames: [780, 110], packets: [520, 220], quality: [780, 270]}
