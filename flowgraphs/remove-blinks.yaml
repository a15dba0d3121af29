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

  brain: {type: mixed_sources, channels: 3, length: 60 * 128, enabled: not recording}
  clock: {type: sine_source, frequency: 0.15, rate: 128, length: 60 s, enabled: not recording}
  blinks: {type: expression, formula: x^200}
  head: {type: merge_channels}
  electrodes: {type: mix_channels, weights: [[300, 9, 4, 2], [120, 3, 9, -4], [40, -5, 2, 9], [9, 6, -8, 5]]}

  eeg: {type: gain, gain: 1}
  steady: {type: high_pass, cutoff: 1, zero_phase: true}  # drift would mislead the fit
  separate: {type: ica, reference: $eyes, remove: $remove, components: $components}
  save: {type: file_sink, path: cleaned.*, like: $recording, clip: true}
  save_sources: {type: file_sink, path: sources.csv}

  eyes_before: {type: select_channels, channels: $eyes}
  eyes_after: {type: select_channels, channels: $eyes}
  plot: {type: time_plot, path: blinks.png, span: $shown, title: Near the eyes, labels: [recorded, cleaned]}
connections:
  - clock -> blinks -> head.a
  - brain -> head.b
  - head -> electrodes -> eeg
  - file -> eeg -> separate -> save_sources
  - eeg -> steady -> separate.train
  - separate.cleaned -> save
  - eeg -> eyes_before -> plot
  - separate.cleaned -> eyes_after -> plot.second
