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
  declicker: {type: error_score}

  save: {type: file_sink, path: restored.wav, like: $recording, clip: true}
  save_clicks: {type: file_sink, path: clicks.csv}
  plot:
    type: time_plot
    path: declick.png
    span: $shown
    title: Before and after
    labels: [recorded, restored]
score: highest declicker.snr_db
connections:
  - file -> declick -> save
  - declick.found -> save_clicks
  - file -> plot
  - declick -> plot.second
  - declick -> declicker
  - truth -> declicker.truth
  - generated -> declick
  - generated -> plot
  - generated.clean -> declicker.truth
layout: {file: [0, 70], generated: [0, 220], declick: [260, 70], truth: [260, 320], save: [520, 0],
         save_clicks: [780, 30], plot: [780, 160], declicker: [520, 280]}
