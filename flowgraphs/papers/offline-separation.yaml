corrflow: 1
title: Separating ten mixtures, offline
description: >-
  Paper: Rényi's mutual information separates ten mixtures of ten sources.

  Verdict: reproduces with all pairs of samples (`mrmi_score.sir_db`), from a start by kurtosis. On
  uniform sources that start is what saves it, as the estimate is lower for a mixture of many than
  for one source. The stochastic form (`mrmi_sig_score.sir_db`) is poor on 2,000 samples, and fails
  on uniform ones. Shannon's entropy (`shannon_score.sir_db`), our default, separates every kind.
score: highest shannon_score.sir_db
variables:
  density: laplace  # or uniform, or mixed
  samples: 2000
blocks:
  mix: {type: mixed_sources, channels: 10, density: $density, length: samples}
  shannon: {type: ica}
  mrmi: {type: ica, criterion: mrmi}
  mrmi_sig: {type: ica, criterion: mrmi_sig}
  shannon_score: {type: separation_score}
  mrmi_score: {type: separation_score}
  mrmi_sig_score: {type: separation_score}
  sources: {type: scatter_plot, path: offline-separation.png, title: Two of the sources}
  mixtures: {type: scatter_plot, path: offline-separation.png, title: Two of the mixtures}
  outputs: {type: scatter_plot, path: offline-separation.png, title: Two of the outputs}
sweep:
  vary: {density: 'laplace,uniform,mixed'}
  trials: 20
connections:
  - mix -> shannon -> shannon_score
  - mix -> mrmi -> mrmi_score
  - mix -> mrmi_sig -> mrmi_sig_score
  - mix.sources -> shannon_score.truth
  - mix.sources -> mrmi_score.truth
  - mix.sources -> mrmi_sig_score.truth
  - mix.sources -> sources
  - mix -> mixtures
  - shannon -> outputs
