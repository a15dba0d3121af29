corrflow: 1
title: Remove clicks from audio
description: >-
  Repairs clicks and crackle, leaves all other samples as they were, and lists what it found. The
  result has the sample type and the tags of the recording. Set recording to your file; without one
  it runs on generated chimes with impulses.
variables:
  recording: ''
  sensitivity: 0.5  # from 0, for pops only, to 1, for fine crackle too
  threshold: auto  # a number overrides sensitivity; lower finds fainter clicks
  rate: ''  # in Hz, for a file that does not say
  clean: ''  # the same recording without clicks, to score against
  shown: 0..1  # the seconds in the figure
blocks:
  file: {type: file_source, path: $recording, rate: $rate, enabled: recording}
  truth: {type: file_source, path: $clean, rate: $rate, enabled: clean}
  generated: {type: corrflow:stand_ins/chimes.yaml, enabled: not recording}

  declick: {type: declicker, sensitivity: sensitivity, threshold: $threshold}
  untreated: {type: error_score}
  declicker: {type: error_score}

  save: {type: file_sink, path: restored.wav, like: $recording, clip: true}
  save_clicks: {type: file_sink, path: clicks.csv}
  plot_input: {type: time_plot, path: declick.png, span: $shown, title: Input}
  plot_restored: {type: time_plot, path: declick.png, span: $shown, title: Restored}
  plot_clicks: {type: time_plot, path: declick.png, span: $shown, title: What was removed}
score: highest declicker.snr_db
connections:
  - file -> declick
  - file -> untreated
  - file -> plot_input
  - truth -> untreated.truth
  - truth -> declicker.truth
  - generated -> declick -> declicker
  - generated -> untreated
  - generated -> plot_input
  - generated.clean -> untreated.truth
  - generated.clean -> declicker.truth
  - declick -> save
  - declick -> plot_restored
  - declick.clicks -> plot_clicks
  - declick.found -> save_clicks
