corrflow: 1
title: The pitch of a voice or an instrument
description: >-
  Tracks the pitch of speech, song or an instrument and writes it, with 0 where there is none. Set
  recording to your file, or microphone to true; otherwise it runs on a generated melody buried in
  impulses.
variables:
  recording: ''
  channel: 0
  microphone: false
  seconds: 10  # how long the microphone listens
  annotations: ''  # the true pitch, to score against: rows of time and hertz, 0 where unvoiced
  fmin: auto  # in Hz; auto looks from 40 to 3,500 Hz, and the results give the range that it found
  fmax: auto
  hop: 0.01
  voices: 1
  shown: 0..  # the seconds in the figure
blocks:
  file: {type: file_source, path: $recording, channel: $channel, enabled: recording and not microphone}
  live: {type: sound_card_source, length: round(48000 * seconds), enabled: microphone}
  annotated: {type: file_source, path: $annotations, time_column: 0, enabled: annotations}
  generated: {type: corrflow:stand_ins/melody.yaml, enabled: not (recording or microphone)}

  track: {type: pitch_tracker, fmin: $fmin, fmax: $fmax, hop: $hop, voices: $voices}
  score: {type: pitch_score}

  save: {type: file_sink, path: pitch.csv}
  figure: {type: corrflow:parts/pitch-figure.yaml, path: pitch.png, shown: $shown}
connections:
  - file -> track
  - live -> track
  - generated -> track
  - track.contour -> save
  - track.contour -> figure
  - file -> figure.sound
  - live -> figure.sound
  - generated -> figure.sound
  - track -> score
  - track.voiced -> score.voiced
  - annotated -> score.truth
  - annotated -> figure.truth
  - generated.pitch -> score.truth
  - generated.pitch -> figure.truth
layout: {file: [0, 10], live: [0, 130], generated: [0, 230], track: [340, 10],
         annotated: [340, 300], save: [680, 0], figure: [680, 120], score: [680, 260]}
