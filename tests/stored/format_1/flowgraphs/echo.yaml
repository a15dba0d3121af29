corrflow: 1
title: Add one echo.
variables: {lag: 1, level: 0.5}
parameters: {lag: The echo's delay, level: Its strength}
ports:
  inputs: {x: [late, mix.a]}
  outputs: {y: mix}
blocks:
  late: {type: delay, samples: lag}
  mix: {type: expression, formula: a + level * x}
connections:
  - late -> mix
