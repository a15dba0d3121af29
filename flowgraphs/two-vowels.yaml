corrflow: 1
title: Correlograms of two vowels at once
description: >-
  Two speakers at 100 and 126 Hz, as in Principe's slides: correntropy's peaks at 10 and 7.9 ms are
  sharper than autocorrelation's. Set recording to see the correlograms of your own file.
variables:
  recording: ''
  channel: 0
  part: 0..0.5  # the seconds of the recording to read
  moment: 0.25..0.26  # the seconds that the correlograms show
blocks:
  file: {type: file_source, path: $recording, channel: $channel, span: $part, enabled: recording}
  first: {type: vowel_source, notes: [100], vowels: a, length: 8000, enabled: not recording}
  second: {type: vowel_source, notes: [126], vowels: i, length: 8000, enabled: not recording}
  both: {type: add}

  correntropy: {type: correntropy_correlogram}
  autocorrelation: {type: autocorrelation_correlogram}

  sharp: {type: image_plot, path: correlograms.png, span: $moment, title: Correntropy}
  broad: {type: image_plot, path: correlograms.png, span: $moment, title: Autocorrelation}
  summary: {type: image_plot, path: correlograms.png, title: Correntropy over all channels}
connections:
  - first -> both.a
  - second -> both.b
  - both -> correntropy -> sharp
  - both -> autocorrelation -> broad
  - file -> correntropy
  - file -> autocorrelation
  - correntropy.summary -> summary
