corrflow: 1
title: A bearing whose fault strikes 107 times a second
ports:
  outputs: {y: generated, strikes: fault.pulses}
blocks:
  fault:
    type: pulse_source
    template: [1]
    amplitude: 4
    interval: 24000 / 107
    jitter: 0.02
    length: 24000
    rate: 24000
  housing: {type: band_pass, low: 3500, high: 4500, order: 1}
  shaft: {type: sine_source, frequency: 29.5, amplitude: 2, rate: 24000}
  noise: {type: gaussian_noise, sigma: 0.1}
  running: {type: add}
  generated: {type: add}
connections:
  - fault -> housing -> running -> generated
  - shaft -> running.b
  - noise -> generated.b
