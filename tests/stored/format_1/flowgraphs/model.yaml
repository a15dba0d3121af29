corrflow: 1
title: A stored model in a stored flowgraph, with a loop
blocks:
  file: {type: file_source, path: recording.csv, channel: 0, span: ..0.4}
  sum: {type: add}
  leak: {type: gain, gain: 1 / 8}
  back: {type: delay, samples: 1}
  filter: {type: mee_filter, length: 4, load_from: ../models/MEEFilter.npz, frozen: true}
  score: {type: error_score}
  save: {type: file_sink, path: output.csv}
connections:
  - file -> sum -> leak -> back -> sum.b
  - sum -> filter -> score
  - file -> filter.desired
  - file -> score.truth
  - filter.error -> save
