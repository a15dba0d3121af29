corrflow: 1
title: Contours of the correntropy induced metric
description: >-
  Paper: the distance from the origin of a point in the plane acts like L2 nearby, like L1 further
  out, and like L0 far away.

  Verdict: reproduces: the contours go from circles through diamonds to a cross. With σ = 1,
  `nearby.distance` at (0.06, 0.08) is half the L2 norm. Far away only the count of large
  coordinates matters: `one_far.distance` at (1000, 0) is √½, and `both_far.distance` at (1000, 10)
  is 1. Our kernel peaks at 1, and the slide's at 1/√(2π)σ.
variables:
  kernel_size: 1
  reach: 4  # the figure covers ± this
  side: 41  # points along each side
blocks:
  points: {type: constant_source, length: side^2, rate: 1}
  across: {type: expression, formula: reach * (2 * (n % side) / (side - 1) - 1)}
  up: {type: expression, formula: reach * (2 * (n // side) / (side - 1) - 1)}
  # The metric compares windows of two samples: a point's two coordinates in turn, and the origin's.
  origin: {type: constant_source, value: 0, length: 2 * side^2, rate: 2}
  coordinates:
    type: expression
    formula: reach * (2 * (n // 2 // side if n % 2 else n // 2 % side) / (side - 1) - 1)
  metric: {type: correntropy_induced_metric, kernel_size: kernel_size, window: 2}

  zero: {type: array_source, values: [0, 0]}
  near: {type: array_source, values: [0.06, 0.08]}
  far: {type: array_source, values: [1000, 0]}
  corner: {type: array_source, values: [1000, 10]}
  nearby: {type: correntropy_induced_metric, kernel_size: kernel_size}
  one_far: {type: correntropy_induced_metric, kernel_size: kernel_size}
  both_far: {type: correntropy_induced_metric, kernel_size: kernel_size}

  plot:
    type: contour_plot
    path: induced-metric.png
    levels: [0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.98]
    title: Distance from the origin
connections:
  - points -> across -> plot.x
  - points -> up -> plot.y
  - origin -> coordinates -> metric -> plot.height
  - origin -> metric.y
  - near -> nearby
  - far -> one_far
  - corner -> both_far
  - zero -> nearby.y
  - zero -> one_far.y
  - zero -> both_far.y
