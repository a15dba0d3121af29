corrflow: 1
title: Spectrogram and level
description: >-
  Draw a recording's spectrogram over its level, with the start of each burst.
variables: {annotations: '', path: bursts.png}
parameters: {annotations: A file of the true bursts, path: The figure's file}
ports:
  inputs: {bursts: levels.events, level: levels, recording: waterfall, truth: levels.truth}
blocks:
  annotated: {type: event_source, path: $annotations, enabled: annotations}
  waterfall: {type: spectrogram_plot, path: $path, length: 256, title: The recording}
  levels: {type: time_plot, path: $path, title: Median level and the start of each burst}
connections:
  - annotated -> levels.truth
