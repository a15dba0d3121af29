corrflow: 1
title: Three seconds of chimes at 16 kHz, with impulses.
ports:
  outputs: {y: mix, clean: chimes}
blocks:
  chimes:
    type: atom_source
    dictionary: damped
    atom_length: 1024
    interval: 500
    amplitude: 0.1
    length: 48000
    rate: 16000
  crackle: {type: bernoulli_gaussian_noise, sigma: 0.0002, probability: 0.005, impulse_sigma: 0.25}
  mix: {type: add}
connections:
  - chimes -> mix.a
  - crackle -> mix.b
