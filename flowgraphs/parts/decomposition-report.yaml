corrflow: 1
title: A decomposition and its score
description: >-
  Draw a signal, its reconstruction and its atoms, and score it where the clean signal is known.
variables: {clean: '', channel: 0, rate: '', path: decomposition.png, shown: ..}
parameters:
  clean: A file of the signal without its noise
  channel: The channel of that file
  rate: Its sample rate, if it does not say
  path: The figure's file
  shown: The seconds in the figure
ports:
  inputs: {reconstruction: [score, rebuilt], atoms: plane, input: given, truth: score.truth}
blocks:
  file: {type: file_source, path: $clean, channel: $channel, rate: $rate, enabled: clean}
  score: {type: error_score}
  given: {type: time_plot, path: $path, span: $shown, title: Input}
  rebuilt: {type: time_plot, path: $path, span: $shown, title: Reconstruction}
  plane: {type: atom_plot, path: $path, span: $shown, title: Atoms}
connections:
  - file -> score.truth
