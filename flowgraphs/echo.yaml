corrflow: 1
title: Cancel the echo in a call
description: >-
  Removes from a microphone the echo of what a loudspeaker played, and keeps the near talker. Set
  recording to the microphone's file and far to the loudspeaker's; without them it runs on a
  generated call in which both ends talk at once.
variables:
  recording: ''  # the microphone: WAV, FLAC or another sound file
  far: $recording  # what the loudspeaker played, at the same rate
  channel: 0  # the channel of each file; with both in one file, set far_channel to 1
  far_channel: 0
  length: auto  # how long the echo lasts after its delay: 256 ms, or up to about 1 s for a hall
  max_delay: 0.5  # seconds
blocks:
  microphone: {type: file_source, path: $recording, channel: $channel, enabled: recording}
  far_end: {type: file_source, path: $far, channel: $far_channel, enabled: recording}
  generated: {type: corrflow:stand_ins/call.yaml, enabled: not recording}

  played: {type: match_length}  # two files seldom end together
  cancel: {type: echo_canceller, length: $length, max_delay: $max_delay}
  save: {type: file_sink, path: cleaned.*, like: $recording, clip: true}
  plot: {type: time_plot, path: echo.png, title: The microphone, labels: [as heard, cleaned]}
connections:
  - generated.far -> played
  - generated -> played.like
  - generated -> cancel.desired
  - generated -> plot
  - far_end -> played -> cancel
  - microphone -> played.like
  - microphone -> cancel.desired
  - microphone -> plot
  - cancel.error -> save
  - cancel.error -> plot.second
layout: {far_end: [0, 0], microphone: [0, 120], generated: [0, 240], played: [260, 0],
         cancel: [520, 30], save: [780, 0], plot: [780, 150]}
