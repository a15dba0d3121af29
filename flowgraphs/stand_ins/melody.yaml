corrflow: 1
title: A sung melody in impulses
ports:
  outputs: {y: generated, pitch: singer.pitch}
blocks:
  singer:
    type: vowel_source
    notes: [131, 165, 196, 262, 220, 175, 147, 98]
    vowels: aeiou
    duration: 0.4
    rest: 0.1
    vibrato: 0.4
    length: 4 * 16000
  impulses: {type: bernoulli_gaussian_noise, sigma: 0.1, probability: 0.05, impulse_sigma: 20}
  generated: {type: add}
connections:
  - singer -> generated
  - impulses -> generated.b
