corrflow: 1
title: An ECG under coloured noise that a reference picks up too
ports:
  outputs: {primary: noisy, reference: interference, clean: heart}
blocks:
  heart: {type: ecg_source, length: 60 s}
  hiss: {type: gaussian_noise, length: 60 s, rate: 360}
  interference: {type: low_pass, cutoff: 30, order: 1}
  coupling: {type: fir_filter, taps: [0.4, 1, -0.6, 0.2, 0.1]}
  noisy: {type: add}
connections:
  - heart -> noisy.a
  - hiss -> interference -> coupling -> noisy.b
