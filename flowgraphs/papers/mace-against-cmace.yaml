corrflow: 1
title: MACE against correntropy MACE
description: >-
  Filters learn an object from five images, and must tell further views of it from other objects.
  Generated images stand in for the slides' faces and radar images,
  with another object in each trial. The share accepted at 1% false
  accepts is `plain.detection` for MACE, `regularised.detection`, `clipped.detection` and
  `correntropy.detection`. For your own images, set the folders lessons and tests, and a file of
  labels with 1 for each true test image and 0 for the others.

  Paper: correntropy MACE beats MACE in noise, and under a mismatch of aspect angle.

  Verdict: it beats plain MACE, but mostly through regularization, which helps MACE as much. Its own
  gain is in salt-and-pepper noise, where a clipper does as well. No filter here survives a rotation.
score: highest correntropy.detection
variables:
  case: speckled  # or clean, noisy, rotated
  snr: 10 if case == 'noisy' else 100  # dB
  speckles: 0.1 if case == 'speckled' else 0  # the share of salt-and-pepper pixels
  aspect: 10 if case == 'rotated' else 0  # degrees between the training and the test views
  lessons: ''
  tests: ''
  labels: ''
blocks:
  known: {type: target_source, length: 5, dtype: float32, subject: null, enabled: not lessons}
  unknown:
    type: target_source
    length: 200
    dtype: float32
    subject: null
    impostors: true
    snr: $snr
    salt_and_pepper: speckles
    aspect: $aspect
    enabled: not lessons
  own_known: {type: file_source, path: $lessons, enabled: lessons}
  own_unknown: {type: file_source, path: $tests, enabled: lessons}
  own_labels: {type: file_source, path: $labels, enabled: lessons}
  training: {type: gain, gain: 1}
  images: {type: gain, gain: 1}
  truth: {type: gain, gain: 1}
  clipper: {type: expression, formula: 'clip(x, 0.3, 0.7)', enabled: not lessons}

  plain_mace: {type: mace, regularization: 0}
  regularised_mace: {type: mace}
  clipped_mace: {type: mace}
  cmace: {type: correntropy_mace}

  plain: {type: roc_score}
  regularised: {type: roc_score}
  clipped: {type: roc_score}
  correntropy: {type: roc_score}

  first_image: {type: head, samples: 1}
  first_plane: {type: head, samples: 1}
  image: {type: image_plot, path: mace.png, title: A test image}
  plane: {type: image_plot, path: mace.png, title: Its correntropy plane}
  roc:
    type: roc_plot
    path: mace.png
    title: Accepting the true object
    labels: [CMACE, MACE, Regularised, Clipped]
sweep:
  vary: {case: 'clean,noisy,speckled,rotated'}
  trials: 24
connections:
  - known -> training
  - own_known -> training
  - unknown -> images
  - own_unknown -> images
  - unknown.genuine -> truth
  - own_labels -> truth
  - images -> plain_mace -> plain
  - images -> regularised_mace -> regularised
  - images -> clipper -> clipped_mace -> clipped
  - images -> cmace -> correntropy
  - training -> plain_mace.train
  - training -> regularised_mace.train
  - training -> clipped_mace.train
  - training -> cmace.train
  - truth -> plain.truth
  - truth -> regularised.truth
  - truth -> clipped.truth
  - truth -> correntropy.truth
  - truth -> roc.truth
  - cmace -> roc
  - plain_mace -> roc.second
  - regularised_mace -> roc.third
  - clipped_mace -> roc.fourth
  - images -> first_image -> image
  - cmace.plane -> first_plane -> plane
