corrflow: 1
title: Both hearts, and the score
description: >-
  Draw both hearts' beats, measure the child's rate, and score its beats where they are known.
variables: {annotations: '', path: fetal-ecg.png, shown: ..}
parameters:
  annotations: A file of the child's true beats
  path: The figure's file
  shown: The seconds in the close-ups
ports:
  inputs:
    beats: [rhythm, score, close_up.events]
    source: close_up
    leads: abdomen
    mother: abdomen.events
    truth: [score.truth, close_up.truth]
blocks:
  annotated: {type: event_source, path: $annotations, enabled: annotations}
  rhythm: {type: event_intervals}
  score: {type: detection_score, tolerance: 0.05}
  abdomen: {type: time_plot, path: $path, span: $shown, title: The leads and the mother's beats}
  close_up: {type: time_plot, path: $path, span: $shown, title: The child's source and beats}
  heart_rate: {type: event_plot, path: $path, title: The child's heart rate, field: per_minute}
connections:
  - rhythm -> heart_rate
  - annotated -> score.truth
  - annotated -> close_up.truth
