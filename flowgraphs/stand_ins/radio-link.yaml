corrflow: 1
title: A radio link with offsets, drift and low-passed impulses
variables: {constellation: bpsk, symbol_rate: 9600, rolloff: 0.35, snr: 10, impulses: 0.01}
parameters:
  constellation: Its name
  symbol_rate: In Hz; there are two samples a symbol
  rolloff: Of the root-raised-cosine pulses
  snr: Es/N0 in dB
  impulses: The share of samples that are struck, at ten times the signal
ports:
  outputs: {y: channel, sent: source}
blocks:
  source: {type: symbol_source, constellation: $constellation, length: 100000, rate: symbol_rate}
  pulses: {type: pulse_shaper, pulse: root_raised_cosine, rolloff: rolloff}
  channel:
    type: radio_channel
    carrier_offset: 0.02 * symbol_rate
    drift: -symbol_rate^2 / 10^7
    clock_ppm: 300
    noise: sqrt(2) * 10^(-snr / 20)
    impulses: impulses
    bandwidth: 0.8
connections:
  - source -> pulses -> channel
