corrflow: 1
title: A season with a trend and outliers
ports:
  outputs: {y: generated}
blocks:
  noise: {type: alpha_stable_noise, alpha: 1.5, scale: 0.4, length: 720}
  generated: {type: expression, formula: x + 20 + n / 100 + 4 * sin(2 * pi * n / 24) ^ 3}
connections:
  - noise -> generated
