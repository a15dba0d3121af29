corrflow: 1
title: Correlograms of two vowels at once
description: >-
  Paper: with two speakers at 100 and 126 Hz, correntropy resolves both periods, 10 and 7.9 ms,
  better than autocorrelation. Set recording to see the correlograms of your own file.

  Verdict: the peaks are sharper, but autocorrelation finds both periods too, and its peaks are
  higher. At 100 Hz, in seconds: `correntropy_100.place`, `autocorrelation_100.place`,
  `correntropy_100.width`, `autocorrelation_100.width`. At 126 Hz: `correntropy_126.place`,
  `autocorrelation_126.place`, `correntropy_126.width`, `autocorrelation_126.width`. The vowels are
  synthetic.
variables:
  recording: ''
  channel: 0
  part: 0..0.5  # the seconds of the recording to read
  moment: 0.25  # the second that the correlograms show
  end: moment + 0.005
blocks:
  file: {type: file_source, path: $recording, channel: $channel, span: $part, enabled: recording}
  first: {type: vowel_source, notes: [100], vowels: a, length: 8000, enabled: not recording}
  second: {type: vowel_source, notes: [126], vowels: i, length: 8000, enabled: not recording}
  both: {type: add}

  correntropy: {type: correntropy_correlogram}
  autocorrelation: {type: autocorrelation_correlogram}
  sharp_moment: {type: head, duration: end}
  broad_moment: {type: head, duration: end}
  correntropy_100: {type: main_peak, low: 0.009, high: 0.014, enabled: not recording}
  correntropy_126: {type: main_peak, low: 0.003, high: 0.009, enabled: not recording}
  autocorrelation_100: {type: main_peak, low: 0.009, high: 0.014, enabled: not recording}
  autocorrelation_126: {type: main_peak, low: 0.003, high: 0.009, enabled: not recording}

  sharp: {type: image_plot, path: correlograms.png, span: ..$end, title: Correntropy}
  broad: {type: image_plot, path: correlograms.png, span: ..$end, title: Autocorrelation}
  summary:
    type: curve_plot
    path: correlograms.png
    span: ..$end
    labels: [correntropy, autocorrelation]
    title: Mean of the channels
connections:
  - first -> both.a
  - second -> both.b
  - both -> correntropy -> sharp
  - both -> autocorrelation -> broad
  - file -> correntropy
  - file -> autocorrelation
  - correntropy.summary -> summary
  - autocorrelation.summary -> summary.second
  - correntropy.summary -> sharp_moment -> correntropy_100
  - sharp_moment -> correntropy_126
  - autocorrelation.summary -> broad_moment -> autocorrelation_100
  - broad_moment -> autocorrelation_126
