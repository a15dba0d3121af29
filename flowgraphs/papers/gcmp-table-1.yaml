corrflow: 1
title: "GCMP, Table I: the kernel's shape and width"
description: >-
  Paper: the normalised reconstructed power at 2 dB, against 0.93 for matching pursuit. For β = 0.25,
  0.5, 0.75, 1 and 5 it is .65 .70 .73 .75 .79 at α = 0.5; .83 .86 .88 .89 .94 at α = 1;
  .78 .82 .91 .97 .99 at α = 1.5; .71 .82 .98 .96 .93 at α = 2; and .64 .83 .91 .91 .90 at α = 2.5.

  Verdict: the shape partly reproduces, and the values do not. On a generated word
  `gcmp_level.power_ratio`, the reconstruction's power over the word's, is low for the narrowest
  kernel and rises with β. But for α ≥ 2 it does not fall again: it passes 1 on its way to
  `pursuit_level.power_ratio`. The paper does not define its measure, and ours can be near 1 for a
  poor result, so see `gcmp.snr_db`. That is best at β = 0.5 to 0.75 for every α, and at α = 2 falls
  to `pursuit.snr_db`, as the paper says.
variables:
  recording: ''  # a spoken word; without one, two generated syllables
  channel: 0
  part: 0..1  # the seconds of the recording to read
  snr: 2  # dB
  q: 0.99  # the share of samples without an impulse
  alpha: 1.5
  beta: 1  # the word's peak is 1
blocks:
  file: {type: file_source, path: $recording, channel: $channel, span: $part, enabled: recording}
  voice:
    type: vowel_source
    notes: [130, 105]
    vowels: ao
    duration: 0.4
    vibrato: 0.5
    length: 12800
    dtype: float32
    enabled: not recording
  syllables: {type: expression, formula: x * sin(pi * t / 0.4)^2}
  slow: {type: resample, new_rate: 1000}
  word: {type: normalize}
  noise: {type: mixture_noise, probability: 1 - q, impulse: 1e6, dtype: float32}
  noisy: {type: add_noise, snr: snr, measure: power}

  robust_fit: {type: gcmp, atom_length: 100, max_atoms: 75, alpha: alpha, beta: beta}
  plain_fit: {type: matching_pursuit, atom_length: 100, max_atoms: 75}
  gcmp: {type: error_score}
  gcmp_level: {type: level_score}
  pursuit: {type: error_score}
  pursuit_level: {type: level_score}

  plot: {type: time_plot, path: gcmp-table-1.png, labels: [word, GCMP], title: 'α = $alpha, β = $beta'}
score: highest gcmp.snr_db
sweep:
  vary: {alpha: [0.5, 1, 1.5, 2, 2.5], beta: [0.25, 0.5, 0.75, 1, 5]}
  trials: 40
connections:
  - voice -> syllables -> slow
  - file -> slow -> word -> noisy
  - noise -> noisy.noise
  - noisy -> robust_fit
  - noisy -> plain_fit
  - robust_fit -> gcmp
  - robust_fit -> gcmp_level
  - word -> gcmp.truth
  - word -> gcmp_level.reference
  - plain_fit -> pursuit
  - plain_fit -> pursuit_level
  - word -> pursuit.truth
  - word -> pursuit_level.reference
  - word -> plot
  - robust_fit -> plot.second
