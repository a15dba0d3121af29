corrflow: 1
title: Three-class target recognition
description: >-
  Paper: on radar images of three vehicles, features of most mutual information and a likelihood
  ratio score 94.9%, an SVM 94.6% and templates 90.4%.

  Verdict: partly reproduces, on generated images that only stand in for the radar ones. Two
  features and a likelihood ratio (`parzen_score.accuracy`) beat templates
  (`templates_score.accuracy`), but not an SVM on all 256 pixels (`svm_score.accuracy`).
score: highest parzen_score.accuracy
variables:
  noise: 0.3
  aspect: 90  # degrees to either side
  taught: 600  # images to learn from; 1500 others are scored
blocks:
  images:
    type: pattern_source
    pattern: vehicles
    noise: noise
    aspect: aspect
    length: taught + 1500
  training: {type: head, samples: taught}
  training_labels: {type: head, samples: taught}
  unseen: {type: skip, samples: taught}
  unseen_labels: {type: skip, samples: taught}

  features: {type: qmi_features, dimensions: 2}
  training_features: {type: head, samples: taught}
  unseen_features: {type: skip, samples: taught}
  parzen: {type: parzen_classifier}
  svm: {type: svm_classifier}
  templates: {type: template_classifier}

  parzen_score: {type: label_score}
  svm_score: {type: label_score}
  templates_score: {type: label_score}
  training_plot: {type: scatter_plot, path: target-recognition.png, title: Training images}
  unseen_plot: {type: scatter_plot, path: target-recognition.png, title: Unseen images}
sweep:
  vary: {noise: '0.15,0.3,0.45'}
  trials: 12
connections:
  - images -> training -> features.train
  - images.labels -> training_labels -> features.labels
  - images -> features -> unseen_features -> parzen -> parzen_score
  - features -> training_features -> parzen.train
  - training_labels -> parzen.labels
  - images -> unseen -> templates -> templates_score
  - training -> templates.train
  - training_labels -> templates.labels
  - unseen -> svm -> svm_score
  - training -> svm.train
  - training_labels -> svm.labels
  - images.labels -> unseen_labels -> parzen_score.truth
  - unseen_labels -> svm_score.truth
  - unseen_labels -> templates_score.truth
  - training_features -> training_plot
  - training_labels -> training_plot.labels
  - unseen_features -> unseen_plot
  - unseen_labels -> unseen_plot.labels
