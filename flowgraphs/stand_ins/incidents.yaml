corrflow: 1
title: A season with glitches and two incidents
ports:
  outputs: {y: generated}
blocks:
  noise: {type: alpha_stable_noise, alpha: 1.9, scale: 0.2, length: 2000}
  generated:
    type: expression
    formula: >-
      x + 20 + 4 * sin(2 * pi * n / 48) * (1 - exp(-((n - 900) / 20) ^ 2))
      + 3 * exp(-((n - 1600) / 10) ^ 2)
connections:
  - noise -> generated
