corrflow: 1
title: A call with an echo, in which both ends talk at once
ports:
  outputs: {microphone: near_talker, far: far_talker}
blocks:
  hiss: {type: gaussian_noise, rate: 16000, length: 8 s}
  far_talker: {type: expression, formula: 0.1 * x * sin(5 * t)^2}
  buffers: {type: delay, samples: 120 ms}
  room: {type: iir_filter, sections: [[0.4, 0.2, 0, 1, -1.2, 0.7]]}
  near_talker:
    type: expression
    formula: x + 0.2 * (t > 3) * sin(2 * t)^8 * sin(900 * t + 9 * sin(20 * t))
connections:
  - hiss -> far_talker -> buffers -> room -> near_talker
