corrflow: 1
title: Noise that turns two-level for the sixth second
ports:
  outputs: {y: generated}
blocks:
  usual: {type: gaussian_noise, length: 10000, rate: 1000}
  odd: {type: mixture_noise, sigma: 0.3, probability: 1, impulse: 0.954}
  clicks: {type: bernoulli_gaussian_noise, sigma: 0, probability: 0.01}
  generated: {type: expression, formula: (a if 5 <= t < 6 else x) + b}
connections:
  - usual -> generated
  - odd -> generated.a
  - clicks -> generated.b
