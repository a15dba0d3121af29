corrflow: 1
title: The pitch of a voice
description: >-
  Tracks the pitch of speech or song and writes it, with 0 where there is no voice. Set recording
  to your file, or microphone to true; otherwise it runs on a generated melody buried in impulses.
variables:
  recording: ''
  channel: 0
  microphone: false
  seconds: 10  # how long the microphone listens
  annotations: ''  # the true pitch, to score against: rows of time and hertz, 0 where unvoiced
  fmin: 60
  fmax: 600
  hop: 0.01
  voices: 1
  shown: 0..  # the seconds in the figure
blocks:
  file: {type: file_source, path: $recording, channel: $channel, enabled: recording and not microphone}
  live: {type: sound_card_source, length: round(48000 * seconds), enabled: microphone}
  annotated: {type: file_source, path: $annotations, time_column: 0, enabled: annotations}

  singer:
    type: vowel_source
    notes: [131, 165, 196, 262, 220, 175, 147, 98]
    vowels: aeiou
    duration: 0.4
    rest: 0.1
    vibrato: 0.4
    length: 4 * 16000
    enabled: not (recording or microphone)
  impulses:
    type: bernoulli_gaussian_noise
    sigma: 0.1
    probability: 0.05
    impulse_sigma: 20
    enabled: not (recording or microphone)
  generated: {type: add}
  sound: {type: gain, gain: 1}  # where the three sources meet

  track: {type: pitch_tracker, fmin: $fmin, fmax: $fmax, hop: $hop, voices: $voices}
  linear: {type: autocorrelation_pitch_tracker, fmin: $fmin, fmax: $fmax, hop: $hop, voices: $voices}
  clip: {type: clipper}
  clipped: {type: autocorrelation_pitch_tracker, fmin: $fmin, fmax: $fmax, hop: $hop, voices: $voices}

  correntropy: {type: pitch_score}
  autocorrelation: {type: pitch_score}
  clipper_and_autocorrelation: {type: pitch_score}

  save: {type: file_sink, path: pitch.csv}
  waveform: {type: time_plot, path: pitch.png, span: $shown, title: The sound}
  pitch:
    type: time_plot
    path: pitch.png
    span: $shown
    title: Pitch by correntropy, 0 where unvoiced
    labels: [found, truth]
  baseline:
    type: time_plot
    path: pitch.png
    span: $shown
    title: Pitch by autocorrelation, 0 where unvoiced
    labels: [alone, after a clipper]
connections:
  - file -> sound
  - live -> sound
  - singer -> generated.a
  - impulses -> generated.b
  - generated -> sound
  - sound -> waveform
  - sound -> track -> correntropy
  - sound -> linear -> autocorrelation
  - sound -> clip -> clipped -> clipper_and_autocorrelation
  - track.voiced -> correntropy.voiced
  - linear.voiced -> autocorrelation.voiced
  - clipped.voiced -> clipper_and_autocorrelation.voiced
  - singer.pitch -> correntropy.truth
  - singer.pitch -> autocorrelation.truth
  - singer.pitch -> clipper_and_autocorrelation.truth
  - annotated -> correntropy.truth
  - annotated -> autocorrelation.truth
  - annotated -> clipper_and_autocorrelation.truth
  - track.contour -> save
  - track.contour -> pitch
  - singer.pitch -> pitch.second
  - annotated -> pitch.second
  - linear.contour -> baseline
  - clipped.contour -> baseline.second
