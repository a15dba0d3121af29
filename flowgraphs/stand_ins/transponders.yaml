corrflow: 1
title: Mode S messages among older replies
ports:
  outputs: {y: generated, messages: aircraft.pulses}
blocks:
  aircraft:
    type: pulse_source
    template: [1, 0, 1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 1, 1, 0, 1, 0, 1,
               0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 0, 1, 1, 0, 0, 1, 0, 1, 0, 1, 0, 1, 1, 0, 0, 1,
               0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 1, 0, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 1, 0, 0, 1, 1,
               0, 0, 1, 1, 0, 0, 1, 0, 1, 0, 1, 0, 1, 1, 0, 1, 0, 0, 1, 1, 0, 1, 0, 0, 1, 0, 1,
               1, 0, 0, 1, 1, 0, 1, 0, 0, 1, 0, 1, 0, 1, 0, 1, 1, 0, 1, 0]
    amplitude: 15
    interval: 700
    length: 200000
    rate: 2e6
    dtype: complex64
  replies:
    type: pulse_source
    template: [1, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0,
               0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1]
    amplitude: 20
    interval: 900
    jitter: 0.8
    dtype: complex64
  noise: {type: gaussian_noise, dtype: complex64}
  traffic: {type: add}
  generated: {type: add}
connections:
  - aircraft -> traffic -> generated
  - replies -> traffic.b
  - noise -> generated.b
