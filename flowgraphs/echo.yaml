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

  hiss: {type: gaussian_noise, rate: 16000, length: 8 s, enabled: not recording}
  far_talker: {type: expression, formula: 0.1 * x * sin(5 * t)^2}
  buffers: {type: delay, samples: 120 ms}
  room: {type: iir_filter, sections: [[0.4, 0.2, 0, 1, -1.2, 0.7]]}
  near_talker: {type: expression, formula: x + 0.2 * (t > 3) * sin(2 * t)^8 * sin(900 * t + 9 * sin(20 * t))}

  played: {type: match_length}  # two files seldom end together
  cancel: {type: echo_canceller, length: $length, max_delay: $max_delay}
  save: {type: file_sink, path: cleaned.*, like: $recording, clip: true}
  plot: {type: time_plot, path: echo.png, title: The microphone, labels: [as heard, cleaned]}
connections:
  - hiss -> far_talker -> buffers -> room -> near_talker
  - far_talker -> played
  - near_talker -> played.like
  - near_talker -> cancel.desired
  - near_talker -> plot
  - far_end -> played -> cancel
  - microphone -> played.like
  - microphone -> cancel.desired
  - microphone -> plot
  - cancel.error -> save
  - cancel.error -> plot.second
