corrflow: 1
title: A link's quality
description: >-
  Draw a link's symbols and offsets and, if it is known what was sent, count its errors.
variables: {path: receiver.png, constellation: bpsk, snr: 10}
parameters:
  path: The figure's file
  constellation: Its name, for the error rate that theory gives
  snr: Es/N0 in dB, for the error rate that theory gives
ports:
  inputs: {symbols: points, decisions: errors, offsets: [carrier, clock, mer], sent: [errors.truth, theory]}
blocks:
  errors: {type: bit_error_counter}
  theory: {type: theoretical_error_rate, constellation: $constellation, es_n0: snr}
  points: {type: constellation_plot, path: $path, title: Symbols, limit: 2}
  carrier: {type: event_plot, path: $path, field: carrier_offset, title: Carrier offset in Hz}
  clock: {type: event_plot, path: $path, field: clock_ppm, title: Clock offset in ppm}
  mer: {type: event_plot, path: $path, field: mer_db, title: Modulation error ratio in dB}
