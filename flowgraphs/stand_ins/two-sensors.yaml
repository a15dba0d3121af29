corrflow: 1
title: A sound at two sensors, 5 ms apart, each with its own impulses
ports:
  outputs: {first: heard_first, second: heard_second}
blocks:
  sound: {type: gaussian_noise, length: 160000, rate: 8000}
  travel: {type: delay, samples: 40}
  clicks_first: {type: alpha_stable_noise, alpha: 0.9, scale: 0.7}
  clicks_second: {type: alpha_stable_noise, alpha: 0.9, scale: 0.7}
  heard_first: {type: add}
  heard_second: {type: add}
connections:
  - sound -> heard_first
  - sound -> travel -> heard_second
  - clicks_first -> heard_first.b
  - clicks_second -> heard_second.b
