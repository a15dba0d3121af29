corrflow: 1
title: Cauchy-Schwarz clustering
description: >-
  Paper: clusters follow from the greatest Cauchy-Schwarz divergence between their densities.

  Verdict: reproduces where there are valleys between the groups, curved ones too. Elsewhere the
  cost is least when a few remote samples form a cluster, so clusters are kept from shrinking.
  Outliers have arbitrary true labels, so with them `score.rand_index` cannot reach 1.
score: highest score.rand_index
variables:
  pattern: moons  # or rings
  outliers: 0
blocks:
  points: {type: pattern_source, pattern: $pattern, outliers: outliers, length: 400}
  cluster: {type: cs_clustering, clusters: 2}
  score: {type: label_score}
  given: {type: scatter_plot, path: clustering.png, limit: 2.5, title: The samples}
  found: {type: scatter_plot, path: clustering.png, limit: 2.5, title: The clusters}
sweep:
  vary: {pattern: 'moons,rings', outliers: '0,0.05'}
  trials: 20
connections:
  - points -> cluster -> score
  - points.labels -> score.truth
  - points -> given
  - points -> found
  - cluster -> found.labels
