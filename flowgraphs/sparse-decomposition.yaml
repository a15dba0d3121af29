corrflow: 1
title: Sparse decomposition in impulsive noise
description: >-
  Writes a signal as a few time-frequency atoms with GCMP, beside matching pursuit alone and behind
  a blanker. Set recording to your file; without one it runs on random atoms of the dictionary.
variables:
  recording: ''
  channel: 0
  rate: ''  # in Hz, for a file that does not say
  clean: ''  # the same recording without noise, to score against
  dictionary: gabor  # dct, damped, or a file with an atom in each row
  atom_length: 128
  atoms_per_second: ''  # empty goes on down to the noise
  peak: 1  # of the clean signal, where the blanker baseline cuts
  shown: 0..0.5  # the seconds in the figure
blocks:
  file: {type: file_source, path: $recording, channel: $channel, rate: $rate, enabled: recording}
  truth: {type: file_source, path: $clean, channel: $channel, rate: $rate, enabled: clean}

  bursts:
    type: atom_source
    dictionary: $dictionary
    atom_length: atom_length
    length: 16000
    rate: 8000
    dtype: float32
    enabled: not recording
  noise:
    type: bernoulli_gaussian_noise
    sigma: 0.02
    impulse_sigma: 3
    dtype: float32
    enabled: not recording
  generated: {type: add}

  robust:
    type: gcmp
    dictionary: $dictionary
    atom_length: atom_length
    atoms_per_second: $atoms_per_second
  plain:
    type: matching_pursuit
    dictionary: $dictionary
    atom_length: atom_length
    atoms_per_second: $atoms_per_second
    enabled: clean or not recording
  blanker: {type: blanker, level: peak, enabled: clean or not recording}
  blanked:
    type: matching_pursuit
    dictionary: $dictionary
    atom_length: atom_length
    atoms_per_second: $atoms_per_second

  gcmp: {type: error_score}
  matching_pursuit: {type: error_score}
  blanker_then_pursuit: {type: error_score}

  save_atoms: {type: file_sink, path: atoms.csv}
  save_reconstruction: {type: file_sink, path: reconstruction.npy}
  save_residual: {type: file_sink, path: residual.npy}
  plot_input: {type: time_plot, path: decomposition.png, span: $shown, title: Input}
  plot_robust: {type: time_plot, path: decomposition.png, span: $shown, title: GCMP's reconstruction}
  plot_residual: {type: time_plot, path: decomposition.png, span: $shown, title: GCMP's residual}
  plot_atoms: {type: atom_plot, path: decomposition.png, span: $shown, title: GCMP's atoms}
  plot_plain:
    type: time_plot
    path: decomposition.png
    span: $shown
    title: Matching pursuit's reconstruction
connections:
  - bursts -> generated.a
  - noise -> generated.b
  - file -> robust
  - file -> plain
  - file -> blanker
  - file -> plot_input
  - generated -> robust -> gcmp
  - generated -> plain -> matching_pursuit
  - generated -> blanker -> blanked -> blanker_then_pursuit
  - generated -> plot_input
  - bursts -> gcmp.truth
  - bursts -> matching_pursuit.truth
  - bursts -> blanker_then_pursuit.truth
  - truth -> gcmp.truth
  - truth -> matching_pursuit.truth
  - truth -> blanker_then_pursuit.truth
  - robust -> save_reconstruction
  - robust -> plot_robust
  - robust.residual -> save_residual
  - robust.residual -> plot_residual
  - robust.atoms -> save_atoms
  - robust.atoms -> plot_atoms
  - plain -> plot_plain
