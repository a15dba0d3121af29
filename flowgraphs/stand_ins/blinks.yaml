corrflow: 1
title: Four channels of EEG with blinks
ports:
  outputs: {y: electrodes}
blocks:
  brain: {type: mixed_sources, channels: 3, length: 60 * 128}
  clock: {type: sine_source, frequency: 0.15, rate: 128, length: 60 s}
  blinks: {type: expression, formula: x^200}
  head: {type: merge_channels}
  electrodes:
    type: mix_channels
    weights: [[300, 9, 4, 2], [120, 3, 9, -4], [40, -5, 2, 9], [9, 6, -8, 5]]
connections:
  - clock -> blinks -> head -> electrodes
  - brain -> head.b
