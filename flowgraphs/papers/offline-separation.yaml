corrflow: 1
title: Separating ten mixtures, offline
description: >-
  Paper: Rényi's mutual information separates ten mixtures of ten sources.

  Verdict: reproduces for peaked sources only. Set density to uniform to see the Rényi criteria
  fail; Shannon's entropy, our default, separates both kinds.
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
