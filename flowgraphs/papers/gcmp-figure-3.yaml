corrflow: 1
title: "GCMP, Figure 3: a word among strong outliers"
description: >-
  Paper: with 75 DCT atoms from the word "gabor" at 1 kHz and 2 dB, matching pursuit misses part of
  a vowel, while GCMP keeps it and removes the outliers.

  Verdict: GCMP removes the outliers, as claimed (`gcmp.snr_db`). Matching pursuit spends atoms on
  them and loses the quiet ends of the vowels (`matching_pursuit.snr_db`). A blanker that is told
  the word's peak comes within about 2 dB (`blanker_then_pursuit.snr_db`), and on the first second
  of three of four CMU ARCTIC sentences it is 0.5 to 1 dB ahead. The paper's recording is not at
  hand, so two generated syllables stand in; set recording to use your own.
variables:
  recording: ''  # a spoken word; without one, two generated syllables
  channel: 0
  part: 0..1  # the seconds of the recording to read
  snr: 2  # dB
  q: 0.99  # the share of samples without an impulse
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
  blanker: {type: blanker, level: 1}  # told the word's peak

  robust_fit: {type: gcmp, atom_length: 100, max_atoms: 75}
  plain_fit: {type: matching_pursuit, atom_length: 100, max_atoms: 75}
  blanked_fit: {type: matching_pursuit, atom_length: 100, max_atoms: 75}
  gcmp: {type: error_score}
  matching_pursuit: {type: error_score}
  blanker_then_pursuit: {type: error_score}

  plot_clean: {type: time_plot, path: gcmp-figure-3.png, title: The word}
  plot_noisy: {type: time_plot, path: gcmp-figure-3.png, title: 'With impulses, at $snr dB'}
  plot_plain: {type: time_plot, path: gcmp-figure-3.png, title: Matching pursuit}
  plot_robust: {type: time_plot, path: gcmp-figure-3.png, title: GCMP}
score: highest gcmp.snr_db
sweep:
  vary: {snr: [2]}
  trials: 100
connections:
  - voice -> syllables -> slow
  - file -> slow -> word -> noisy
  - noise -> noisy.noise
  - noisy -> robust_fit -> gcmp
  - noisy -> plain_fit -> matching_pursuit
  - noisy -> blanker -> blanked_fit -> blanker_then_pursuit
  - word -> gcmp.truth
  - word -> matching_pursuit.truth
  - word -> blanker_then_pursuit.truth
  - word -> plot_clean
  - noisy -> plot_noisy
  - plain_fit -> plot_plain
  - robust_fit -> plot_robust
