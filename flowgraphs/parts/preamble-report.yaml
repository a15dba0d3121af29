corrflow: 1
title: Candidates and their score
description: >-
  Mark the candidates on the signal, and score them where the messages are known.
variables: {messages: '', path: preambles.png, shown: ..}
parameters:
  messages: A CSV of the times at which true messages start
  path: The figure's file
  shown: The seconds in the figure
ports:
  inputs: {magnitude: close_up, candidates: [score, close_up.events], truth: [score.truth, close_up.truth]}
blocks:
  known: {type: event_source, path: $messages, enabled: messages}
  score: {type: detection_score, tolerance: 1e-6}
  close_up: {type: time_plot, path: $path, span: $shown, title: Magnitude and candidates}
connections:
  - known -> score.truth
  - known -> close_up.truth
