corrflow: 1
title: Bursts on a carrier, in impulsive noise
ports:
  outputs: {y: generated, bursts: keying.pulses}
blocks:
  keying:
    type: pulse_source
    template: [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]
    amplitude: 7
    interval: 150
    jitter: 0.6
    length: 2500
    rate: 2500
    dtype: float32
  gate: {type: resample, up: 100, lobes: 2}
  data: {type: gaussian_noise, rate: 250000, dtype: complex64}
  channel: {type: low_pass, cutoff: 15000, order: 8}
  carrier: {type: frequency_shift, frequency: 40000}
  keyed: {type: multiply}
  noise: {type: alpha_stable_noise, alpha: 1.5, scale: 0.5, dtype: complex64}
  generated: {type: add}
connections:
  - keying -> gate -> keyed -> generated
  - data -> channel -> carrier -> keyed.b
  - noise -> generated.b
