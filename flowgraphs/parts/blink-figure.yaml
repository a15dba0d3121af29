corrflow: 1
title: The channels near the eyes
description: >-
  Draw the channels near the eyes, as recorded and cleaned.
variables: {eyes: [0], path: blinks.png, shown: ..}
parameters: {eyes: The channels to draw, path: The figure's file, shown: The seconds in the figure}
ports:
  inputs: {cleaned: after, recorded: before}
blocks:
  before: {type: select_channels, channels: $eyes}
  after: {type: select_channels, channels: $eyes}
  plot: {type: time_plot, path: $path, span: $shown, title: Near the eyes, labels: [recorded, cleaned]}
connections:
  - before -> plot
  - after -> plot.second
