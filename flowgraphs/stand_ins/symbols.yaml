corrflow: 1
title: Symbols through three paths, in impulsive noise
variables: {constellation: qpsk, symbols: 50000, known: 1000, samples_per_symbol: 1, snr: 20, impulses: 0.01}
parameters:
  constellation: Its name
  symbols: How many are sent; empty for no end
  known: How many are given as training
  samples_per_symbol: Samples for each symbol
  snr: In dB
  impulses: The share of samples that are struck, at ten times the signal
ports:
  outputs: {y: received, sent: source, training: preamble}
blocks:
  source: {type: symbol_source, constellation: $constellation, length: $symbols, dtype: complex128}
  preamble: {type: head, samples: $known}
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
  received: {type: add}
connections:
  - source -> pulses -> channel -> received
  - source -> preamble
  - noise -> received.b
