corrflow: 1
title: Subtract the mother's beats
description: >-
  Find the mother's beats in abdominal leads, and subtract their average from each lead.
ports:
  inputs: {leads: gapless}
  outputs: {y: subtract, filtered: band, beats: mother}
blocks:
  gapless: {type: fill_gaps}  # recorders mark lost samples as NaN
  band: {type: band_pass, low: 10, high: 70, zero_phase: true}
  mother: {type: pulse_tracker, min_gap: 0.35}  # the filter has left no impulses to repair
  subtract: {type: subtract_average}
connections:
  - gapless -> band -> subtract
  - band -> mother -> subtract.events
