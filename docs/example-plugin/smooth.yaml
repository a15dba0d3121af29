corrflow: 1
title: Smoothing through impulses
blocks:
  tone: {type: sine_source, frequency: 20, rate: 8000, length: 8000}
  noise: {type: alpha_stable_noise, alpha: 1.3, scale: 0.1}
  noisy: {type: add}
  smooth: {type: mode_smoother}
  save: {type: file_sink, path: smooth.npy}
connections:
  - tone -> noisy.a
  - noise -> noisy.b
  - noisy -> smooth -> save
