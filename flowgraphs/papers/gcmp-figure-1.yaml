corrflow: 1
title: "GCMP, Figure 1: atoms in impulsive noise"
description: >-
  Paper: 50 scaled DCT atoms that do not overlap, in 5,000 samples, clean and with impulses on a
  tenth of the samples at an SNR of 2 dB.

  Verdict: reproduces, once the weights of equation 5 are made to sum to 1: q, (1−q)/2 and (1−q)/2.
  The noise is scaled so that `input.snr_db` is exact.
variables:
  snr: 2  # dB
  q: 0.9  # the share of samples without an impulse
blocks:
  atoms: {type: shuffled_atom_source, atom_length: 50, length: 5000, dtype: float32}
  noise: {type: mixture_noise, probability: 1 - q, impulse: 100, dtype: float32}
  noisy: {type: add_noise, snr: snr, measure: power}
  input: {type: error_score}
  plot_clean: {type: time_plot, path: gcmp-figure-1.png, title: Clean}
  plot_noisy: {type: time_plot, path: gcmp-figure-1.png, title: 'With impulses, at $snr dB'}
connections:
  - atoms -> noisy -> input
  - noise -> noisy.noise
  - atoms -> input.truth
  - atoms -> plot_clean
  - noisy -> plot_noisy
