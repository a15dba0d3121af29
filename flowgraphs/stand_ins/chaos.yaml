corrflow: 1
title: A noisy Mackey-Glass series
ports:
  outputs: {y: generated}
blocks:
  chaos: {type: mackey_glass_source, length: 3000}
  noise: {type: gaussian_noise, sigma: 0.01}
  generated: {type: add}
connections:
  - chaos -> generated
  - noise -> generated.b
