corrflow: 1
title: Correlograms of one vowel
description: >-
  Paper: over a cochlea of 30 channels, correntropy resolves a vowel's pitch of 100 Hz much more
  finely than autocorrelation.

  Verdict: reproduces on a synthetic vowel. In the mean of the channels both peak at the period
  (`correntropy_peak.place` and `autocorrelation_peak.place`, in seconds), and
  `correntropy_peak.width` at half height is a little over half of `autocorrelation_peak.width`.
variables:
  pitch: 100  # Hz
  vowel: a
blocks:
  voice: {type: vowel_source, notes: [pitch], vowels: $vowel, length: 8000}
  correntropy: {type: correntropy_correlogram}
  autocorrelation: {type: autocorrelation_correlogram}
  sharp_middle: {type: head, duration: 0.255}
  broad_middle: {type: head, duration: 0.255}
  correntropy_peak: {type: main_peak, low: 0.5 / pitch, high: 1.5 / pitch}
  autocorrelation_peak: {type: main_peak, low: 0.5 / pitch, high: 1.5 / pitch}

  sharp: {type: image_plot, path: one-vowel.png, span: 0.25..0.26, title: Correntropy}
  broad: {type: image_plot, path: one-vowel.png, span: 0.25..0.26, title: Autocorrelation}
  summary:
    type: curve_plot
    path: one-vowel.png
    labels: [correntropy, autocorrelation]
    title: Mean of the channels
connections:
  - voice -> correntropy -> sharp
  - voice -> autocorrelation -> broad
  - correntropy.summary -> sharp_middle -> correntropy_peak
  - autocorrelation.summary -> broad_middle -> autocorrelation_peak
  - sharp_middle -> summary
  - broad_middle -> summary.second
