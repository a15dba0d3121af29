corrflow: 1
title: A sound and its pitch
description: >-
  Draw a sound over its pitch.
variables: {path: pitch.png, shown: ..}
parameters: {path: The figure's file, shown: The seconds in the figure}
ports:
  inputs: {pitch: contour, sound: waveform, truth: contour.second}
blocks:
  waveform: {type: time_plot, path: $path, span: $shown, title: The sound}
  contour:
    type: time_plot
    path: $path
    span: $shown
    title: Pitch, 0 where unvoiced
    labels: [found, truth]
