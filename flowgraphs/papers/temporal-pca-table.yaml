corrflow: 1
title: A weak tone among impulses, by temporal PCA
description: >-
  Each method looks for a sine in noise of which a fifth is impulses of ±4, and scores 1 if its
  component peaks within 1/256 of the frequency: `correntropy.found`, `printed.found` (uncentred,
  second component), `n_by_n.found`, `l_by_l_4.found`, `l_by_l_100.found` and `clipped.found`. The L×L
  methods are judged by the signal along their eigenvector, and the others by the eigenvector.

  Paper: at amplitudes 0.2, 0.25 and 0.5, correntropy finds it in 100% of trials; N×N PCA in 15, 27
  and 99%; L×L PCA in 3, 6 and 47% for L = 4, and in 8, 17 and 90% for L = 100.

  Verdict: reproduced, though our L×L columns are higher. A clipper ahead of linear PCA does as well.
score: highest correntropy.found
variables:
  amplitude: 0.25
  tone: 0.1234  # cycles per sample
  samples: 1024
blocks:
  sine: {type: sine_source, frequency: tone, amplitude: $amplitude, length: samples}
  noise: {type: mixture_noise}
  received: {type: add}
  clipper: {type: clipper, factor: 1.5}

  correntropy_pca: {type: correntropy_temporal_pca, lags: 256}
  printed_pca: {type: correntropy_temporal_pca, centred: false, components: 2, kernel_size: 1}
  pca_256: {type: temporal_pca, lags: 256}
  pca_4: {type: temporal_pca, lags: 4}
  pca_100: {type: temporal_pca, lags: 100}
  clipped_pca: {type: temporal_pca, lags: 256}

  correntropy: {type: tone_score, frequency: tone}
  printed: {type: tone_score, frequency: tone}
  n_by_n: {type: tone_score, frequency: tone}
  l_by_l_4: {type: tone_score, frequency: tone}
  l_by_l_100: {type: tone_score, frequency: tone}
  clipped: {type: tone_score, frequency: tone}

  signal: {type: time_plot, path: temporal-pca.png, title: Signal, labels: [Received, Tone]}
  spectra:
    type: spectrum_plot
    path: temporal-pca.png
    length: 256
    title: Spectra of the first eigenvectors
    labels: [Correntropy, Linear, Clipped]
sweep:
  vary: {amplitude: '0.2,0.25,0.5'}
  trials: 200
connections:
  - sine -> received.a
  - noise -> received.b
  - received -> correntropy_pca
  - received -> printed_pca
  - received -> pca_256
  - received -> pca_4 -> l_by_l_4
  - received -> pca_100 -> l_by_l_100
  - received -> clipper -> clipped_pca
  - correntropy_pca.eigenvectors -> correntropy
  - printed_pca.eigenvectors -> printed
  - pca_256.eigenvectors -> n_by_n
  - clipped_pca.eigenvectors -> clipped
  - received -> signal
  - sine -> signal.second
  - correntropy_pca.eigenvectors -> spectra
  - pca_256.eigenvectors -> spectra.second
  - clipped_pca.eigenvectors -> spectra.third
