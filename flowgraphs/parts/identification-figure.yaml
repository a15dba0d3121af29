corrflow: 1
title: Taps and learning curve
description: >-
  Draw a system's taps, and how the error of a model's output falls as it learns.
variables: {path: identification.png}
parameters: {path: The figure's file}
ports:
  inputs: {taps: response, output: error, truth: error.b}
blocks:
  error: {type: subtract}
  response: {type: time_plot, path: $path, title: The taps that fit the whole record}
  learning: {type: learning_curve_plot, path: $path, title: Error of the model's output}
connections:
  - error -> learning
