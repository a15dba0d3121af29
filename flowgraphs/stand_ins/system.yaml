corrflow: 1
title: An FIR system whose measured output is struck by impulses
ports:
  outputs: {input: probe, measured: measured, clean: system}
blocks:
  probe: {type: gaussian_noise, length: 8000}
  system: {type: fir_filter, taps: [0.1, 0.45, 0.7, 0.3, -0.25, -0.3, -0.05, 0.15, 0.1, -0.04]}
  noise: {type: bernoulli_gaussian_noise, sigma: 0.1, impulse_sigma: 10}
  measured: {type: add}
connections:
  - probe -> system -> measured
  - noise -> measured.b
