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
  truth: {type: file_source, path: $clean, channel: $channel, rate: $rate, enabled: clean}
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
  gcmp: {type: error_score}

  save_atoms: {type: file_sink, path: atoms.csv}
  save_reconstruction: {type: file_sink, path: reconstruction.npy}
  save_residual: {type: file_sink, path: residual.npy}
  plot_input: {type: time_plot, path: decomposition.png, span: $shown, title: Input}
  plot_robust: {type: time_plot, path: decomposition.png, span: $shown, title: GCMP's reconstruction}
  plot_residual: {type: time_plot, path: decomposition.png, span: $shown, title: GCMP's residual}
  plot_atoms: {type: atom_plot, path: decomposition.png, span: $shown, title: GCMP's atoms}
score: highest gcmp.snr_db
connections:
  - file -> robust
  - file -> plot_input
  - truth -> gcmp.truth
  - generated -> robust -> gcmp
  - generated -> plot_input
  - generated.clean -> gcmp.truth
  - robust -> save_reconstruction
  - robust -> plot_robust
  - robust.residual -> save_residual
  - robust.residual -> plot_residual
  - robust.atoms -> save_atoms
  - robust.atoms -> plot_atoms
