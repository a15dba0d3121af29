corrflow: 1
title: "GCMP, Figure 2: atoms found against SNR"
description: >-
  Paper: at α = 2, GCMP's true positive rate is best with small kernels, has matching pursuit's as
  its lower bound, and meets it at high SNR.

  Verdict: reproduces, once each amplitude is fitted, which the printed algorithm does not do
  (docs/pursuit.md). The small kernel (`small_kernel.found`, σ = 0.03) is the best of the fixed
  ones, a wide one (`large_kernel.found`, 10) gives `matching_pursuit.found`, and
  `medium_kernel.found` (0.2) meets that once the impulses fall inside it. The automatic kernel
  (`gcmp.found`) does as well as the small one, and better at high SNR. A blanker at three times the
  running median magnitude (`blanker_then_pursuit.found`) gets much of the gain at low SNR, and does
  harm at high SNR.
variables:
  snr: -10  # dB
  q: 0.9  # the share of samples without an impulse
  small: 0.03  # three kernel sizes σ; the atoms' peaks are up to 0.2
  medium: 0.2
  large: 10
blocks:
  atoms: {type: shuffled_atom_source, atom_length: 50, length: 5000, dtype: float32}
  noise: {type: mixture_noise, probability: 1 - q, impulse: 100, dtype: float32}
  noisy: {type: add_noise, snr: snr, measure: power}
  size: {type: magnitude}
  envelope: {type: running_median, length: 21}
  blanker: {type: expression, formula: x * (abs(x) <= 3 * a)}

  auto_fit: {type: gcmp, atom_length: 50, max_atoms: 50}
  small_fit: {type: gcmp, atom_length: 50, max_atoms: 50, beta: sqrt(2) * small}
  medium_fit: {type: gcmp, atom_length: 50, max_atoms: 50, beta: sqrt(2) * medium}
  large_fit: {type: gcmp, atom_length: 50, max_atoms: 50, beta: sqrt(2) * large}
  plain_fit: {type: matching_pursuit, atom_length: 50, max_atoms: 50}
  blanked_fit: {type: matching_pursuit, atom_length: 50, max_atoms: 50}

  gcmp: {type: atom_score}
  small_kernel: {type: atom_score}
  medium_kernel: {type: atom_score}
  large_kernel: {type: atom_score}
  matching_pursuit: {type: atom_score}
  blanker_then_pursuit: {type: atom_score}

  plot_true: {type: atom_plot, path: gcmp-figure-2.png, title: The true atoms}
  plot_robust: {type: atom_plot, path: gcmp-figure-2.png, title: 'GCMP at $snr dB'}
  plot_plain: {type: atom_plot, path: gcmp-figure-2.png, title: Matching pursuit}
sweep:
  vary: {snr: 'lin:-20:20:9'}
  trials: 100
connections:
  - atoms -> noisy
  - noise -> noisy.noise
  - noisy -> size -> envelope -> blanker.a
  - noisy -> blanker -> blanked_fit
  - noisy -> auto_fit
  - noisy -> small_fit
  - noisy -> medium_fit
  - noisy -> large_fit
  - noisy -> plain_fit
  - auto_fit.atoms -> gcmp
  - atoms.atoms -> gcmp.truth
  - small_fit.atoms -> small_kernel
  - atoms.atoms -> small_kernel.truth
  - medium_fit.atoms -> medium_kernel
  - atoms.atoms -> medium_kernel.truth
  - large_fit.atoms -> large_kernel
  - atoms.atoms -> large_kernel.truth
  - plain_fit.atoms -> matching_pursuit
  - atoms.atoms -> matching_pursuit.truth
  - blanked_fit.atoms -> blanker_then_pursuit
  - atoms.atoms -> blanker_then_pursuit.truth
  - atoms.atoms -> plot_true
  - auto_fit.atoms -> plot_robust
  - plain_fit.atoms -> plot_plain
