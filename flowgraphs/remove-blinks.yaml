corrflow: 1
title: Remove blinks from an EEG
description: >-
  Separates the channels, and puts them together again without the sources that follow a channel
  near the eyes. Set recording to your file; without one it runs on four generated channels.
variables:
  recording: ''  # EDF, BDF, CSV, MAT or NPZ
  rate: ''  # in Hz, for a file that does not say
  eyes: [0]  # channels near the eyes, by name or by number from 0, such as [Fp1, EOG]
  remove: []  # more sources to take out, by their numbers in sources.csv
  components: ''  # one fewer than the channels, if they have an average reference
  shown: 0..30  # seconds
blocks:
  file: {type: file_source, path: $recording, rate: $rate, enabled: recording}
  generated: {type: corrflow:stand_ins/blinks.yaml, enabled: not recording}

  steady: {type: high_pass, cutoff: 1, zero_phase: true}  # drift would mislead the fit
  separate: {type: ica, reference: $eyes, remove: $remove, components: $components}
  save: {type: file_sink, path: cleaned.*, like: $recording, clip: true}
  save_sources: {type: file_sink, path: sources.csv}
  figure: {type: corrflow:parts/blink-figure.yaml, path: blinks.png, shown: $shown, eyes: $eyes}
connections:
  - file -> separate -> save_sources
  - file -> steady -> separate.train
  - separate.cleaned -> save
  - separate.cleaned -> figure
  - file -> figure.recorded
  - generated -> separate
  - generated -> steady
  - generated -> figure.recorded
layout: {file: [0, 70], generated: [0, 210], steady: [260, 140], separate: [520, 70],
         save_sources: [780, 0], save: [780, 110], figure: [780, 250]}
