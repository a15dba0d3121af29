corrflow: 1
title: Remove clicks from audio
description: >-
  Repairs the clicks, leaves all other samples as they were, and lists what it found. Set recording
  to your file; without one it runs on generated chimes with crackle.
variables:
  recording: ''
  rate: ''  # in Hz, for a file that does not say
  clean: ''  # the same recording without clicks, to score against
  threshold: 11  # lower finds fainter clicks
  peak: 0.1  # of the clean signal, where the blanker baseline cuts
  shown: 0..1  # the seconds in the figure
blocks:
  file: {type: file_source, path: $recording, rate: $rate, enabled: recording}
  truth: {type: file_source, path: $clean, rate: $rate, enabled: clean}

  chimes:
    type: atom_source
    dictionary: damped
    atom_length: 1024
    interval: 500
    amplitude: 0.1
    length: 48000
    rate: 16000
    enabled: not recording
  crackle:
    type: bernoulli_gaussian_noise
    sigma: 0.0002
    probability: 0.005
    impulse_sigma: 0.25
    enabled: not recording
  generated: {type: add}

  declick: {type: declicker, threshold: threshold}
  blank: {type: blanker, level: peak, enabled: clean or not recording}
  smooth: {type: running_median, length: 3, enabled: clean or not recording}

  untreated: {type: error_score}
  blanker: {type: error_score}
  median_filter: {type: error_score}
  declicker: {type: error_score}

  save: {type: file_sink, path: restored.wav}
  save_clicks: {type: file_sink, path: clicks.csv}
  plot_input: {type: time_plot, path: declick.png, span: $shown, title: Input}
  plot_restored: {type: time_plot, path: declick.png, span: $shown, title: Restored}
  plot_clicks: {type: time_plot, path: declick.png, span: $shown, title: What was removed}
score: highest declicker.snr_db
connections:
  - chimes -> generated.a
  - crackle -> generated.b
  - file -> declick
  - file -> blank
  - file -> smooth
  - file -> untreated
  - file -> plot_input
  - generated -> declick -> declicker
  - generated -> blank -> blanker
  - generated -> smooth -> median_filter
  - generated -> untreated
  - generated -> plot_input
  - chimes -> untreated.truth
  - chimes -> blanker.truth
  - chimes -> median_filter.truth
  - chimes -> declicker.truth
  - truth -> untreated.truth
  - truth -> blanker.truth
  - truth -> median_filter.truth
  - truth -> declicker.truth
  - declick -> save
  - declick -> plot_restored
  - declick.clicks -> plot_clicks
  - declick.found -> save_clicks
