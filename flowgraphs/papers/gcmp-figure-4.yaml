corrflow: 1
title: "GCMP, Figure 4: a word's reconstruction against SNR"
description: >-
  Paper: at α = 1.5, GCMP's normalised reconstructed power is always above matching pursuit's with
  β = 1, and smaller kernels do worse.

  Verdict: reproduces as reconstruction SNR, on a generated word: `beta_one.snr_db` is above
  `pursuit.snr_db` until they meet at 20 dB, and `beta_quarter.snr_db` is far worse. However,
  `beta_half.snr_db` is as good or better. Our automatic β (`beta_auto.snr_db`) is about 2 dB behind
  the best fixed one on this pulse-like word, and behind matching pursuit from 15 dB up. The power
  ratio does not rank them: `beta_one_level.power_ratio` is near 1, and `pursuit_level.power_ratio`
  is above 1, as it includes the impulses.
variables:
  recording: ''  # a spoken word; without one, two generated syllables
  channel: 0
  part: 0..1  # the seconds of the recording to read
  snr: 2  # dB
  q: 0.99  # the share of samples without an impulse
  alpha: 1.5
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

  quarter_fit: {type: gcmp, atom_length: 100, max_atoms: 75, alpha: alpha, beta: 0.25}
  half_fit: {type: gcmp, atom_length: 100, max_atoms: 75, alpha: alpha, beta: 0.5}
  one_fit: {type: gcmp, atom_length: 100, max_atoms: 75, alpha: alpha, beta: 1}
  auto_fit: {type: gcmp, atom_length: 100, max_atoms: 75, alpha: alpha}
  plain_fit: {type: matching_pursuit, atom_length: 100, max_atoms: 75}

  beta_quarter: {type: error_score}
  beta_quarter_level: {type: level_score}
  beta_half: {type: error_score}
  beta_half_level: {type: level_score}
  beta_one: {type: error_score}
  beta_one_level: {type: level_score}
  beta_auto: {type: error_score}
  beta_auto_level: {type: level_score}
  pursuit: {type: error_score}
  pursuit_level: {type: level_score}

  plot_robust: {type: time_plot, path: gcmp-figure-4.png, labels: [word, GCMP], title: β = 1}
  plot_plain: {type: time_plot, path: gcmp-figure-4.png, labels: [word, MP], title: Matching pursuit}
score: highest beta_one.snr_db
sweep:
  vary: {snr: 'lin:-10:20:7'}
  trials: 40
connections:
  - voice -> syllables -> slow
  - file -> slow -> word -> noisy
  - noise -> noisy.noise
  - noisy -> quarter_fit
  - noisy -> half_fit
  - noisy -> one_fit
  - noisy -> auto_fit
  - noisy -> plain_fit
  - quarter_fit -> beta_quarter
  - quarter_fit -> beta_quarter_level
  - word -> beta_quarter.truth
  - word -> beta_quarter_level.reference
  - half_fit -> beta_half
  - half_fit -> beta_half_level
  - word -> beta_half.truth
  - word -> beta_half_level.reference
  - one_fit -> beta_one
  - one_fit -> beta_one_level
  - word -> beta_one.truth
  - word -> beta_one_level.reference
  - auto_fit -> beta_auto
  - auto_fit -> beta_auto_level
  - word -> beta_auto.truth
  - word -> beta_auto_level.reference
  - plain_fit -> pursuit
  - plain_fit -> pursuit_level
  - word -> pursuit.truth
  - word -> pursuit_level.reference
  - word -> plot_robust
  - one_fit -> plot_robust.second
  - word -> plot_plain
  - plain_fit -> plot_plain.second
