corrflow: 1
title: Hebbian learning by the stochastic information gradient
description: >-
  Paper: on 50 samples that are uniform along x and Gaussian along y, with unit covariance, Hebb's
  rule ends in any direction, while maximising entropy by the SIG consistently finds 90°.

  Verdict: does not reproduce. The table gives the mean final angle from the uniform axis, in
  degrees; chance is 45. After one pass over 50 samples every rule is at chance, and Hebb's
  (`hebbian.last`) stays there. With more, `greatest_entropy.last` leans towards the Gaussian axis
  but does not settle, as the entropy is nearly flat there. Minimising it does find the uniform axis
  (`least_entropy.last`). Our samples are fresh draws with unit covariance in expectation; the
  slide's 50 had it exactly.
variables:
  samples: 10000
blocks:
  first: {type: gaussian_noise, length: samples}
  second: {type: gaussian_noise}
  uniform: {type: expression, formula: 'sqrt(3) / pi * atan2(x, a)'}
  gaussian: {type: gaussian_noise}
  points: {type: merge_channels, names: [uniform, Gaussian]}

  greatest: {type: entropy_neuron, seek: greatest}
  least: {type: entropy_neuron, seek: least}
  hebb: {type: oja_neuron}
  # The weights have unit length, so the second is the sine of their angle.
  greatest_sine: {type: select_channels, channels: [1]}
  least_sine: {type: select_channels, channels: [1]}
  hebb_sine: {type: select_channels, channels: [1]}
  greatest_angle: {type: expression, formula: &degrees 'atan2(abs(x), sqrt(abs(1 - x^2))) * 180 / pi'}
  least_angle: {type: expression, formula: *degrees}
  hebb_angle: {type: expression, formula: *degrees}
  greatest_entropy: {type: level_score}
  least_entropy: {type: level_score}
  hebbian: {type: level_score}

  plot_points: {type: scatter_plot, path: sig-hebbian.png, points: 1000, title: The samples}
  plot:
    type: time_plot
    path: sig-hebbian.png
    labels: [greatest entropy, least entropy, Hebb (Oja)]
    title: Degrees from the uniform axis
score: highest greatest_entropy.last
sweep:
  vary: {samples: [50, 500, 5000, 50000]}
  trials: 100
connections:
  - first -> uniform -> points.a
  - second -> uniform.a
  - gaussian -> points.b
  - points -> plot_points
  - points -> greatest
  - points -> least
  - points -> hebb
  - greatest.weights -> greatest_sine -> greatest_angle -> greatest_entropy
  - least.weights -> least_sine -> least_angle -> least_entropy
  - hebb.weights -> hebb_sine -> hebb_angle -> hebbian
  - greatest_angle -> plot
  - least_angle -> plot.second
  - hebb_angle -> plot.third
