corrflow: 1
title: Two seconds of random atoms at 8 kHz, in impulsive noise.
variables: {dictionary: gabor, atom_length: 128}
parameters: {dictionary: The family of the atoms or a file of them, atom_length: Their length}
ports:
  outputs: {y: mix, clean: bursts}
blocks:
  bursts:
    type: atom_source
    dictionary: $dictionary
    atom_length: atom_length
    length: 16000
    rate: 8000
    dtype: float32
  noise: {type: bernoulli_gaussian_noise, sigma: 0.02, impulse_sigma: 3, dtype: float32}
  mix: {type: add}
connections:
  - bursts -> mix.a
  - noise -> mix.b
