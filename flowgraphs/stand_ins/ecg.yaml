corrflow: 1
title: An ECG with wander and artefacts
ports:
  outputs: {y: generated, beats: heart.pulses}
blocks:
  heart: {type: ecg_source, length: 120 * 360}
  breathing: {type: sine_source, frequency: 0.25, amplitude: 0.5, rate: 360}
  artefacts: {type: alpha_stable_noise, alpha: 1.2, scale: 0.03}
  wandering: {type: add}
  generated: {type: add}
connections:
  - heart -> wandering -> generated
  - breathing -> wandering.b
  - artefacts -> generated.b
