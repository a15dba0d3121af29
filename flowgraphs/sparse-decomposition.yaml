corrflow: 1
title: Sparse decomposition in impulsive noise
description: >-
  Writes a signal as a few time-frequency atoms with GCMP, and leaves its impulses in the
  residual. Set recording to your file; without one it runs on random atoms of the dictionary.
variables:
  recording: ''
  channel: 0
  rate: ''  # in Hz, for a file that does not say
  clean: ''  # the same recording without noise, to score against
  dictionary: gabor  # dct, damped, or a file with an atom in each row
  atom_length: 128
  atoms_per_second: ''  # empty goes on down to the noise
  shown: 0..0.5  # the seconds in the figure
blocks:
  file: {type: file_source, path: $recording, channel: $channel, rate: $rate, enabled: recording}
  generated:
    type: corrflow:stand_ins/atoms.yaml
    dictionary: $dictionary
    atom_length: atom_length
    enabled: not recording

  robust:
    type: gcmp
    dictionary: $dictionary
    atom_length: atom_length
    atoms_per_second: $atoms_per_second

  save_atoms: {type: file_sink, path: atoms.csv}
  save_reconstruction: {type: file_sink, path: reconstruction.npy}
  save_residual: {type: file_sink, path: residual.npy}
  report:
    type: corrflow:parts/decomposition-report.yaml
    path: decomposition.png
    shown: $shown
    clean: $clean
    channel: $channel
    rate: $rate
score: highest report/score.snr_db
connections:
  - file -> robust -> save_reconstruction
  - robust.residual -> save_residual
  - robust.atoms -> save_atoms
  - robust -> report
  - robust.atoms -> report.atoms
  - file -> report.input
  - generated -> robust
  - generated -> report.input
  - generated.clean -> report.truth
layout: {file: [0, 110], generated: [0, 250], robust: [260, 110], save_reconstruction: [520, 0],
         save_residual: [520, 110], save_atoms: [520, 220], report: [780, 280]}
