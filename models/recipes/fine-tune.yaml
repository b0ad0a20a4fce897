# The default model, taught your own pairs and labels. docs/fine-tuning.md has the commands, and
# guard-text.yaml explains the other keys.
version: 1
kind: fine-tune
name: browsesafe-guard-small-2-tuned
seed: 1
views: [html, markdown, accessibility]
replay: 2  # pairs of the model's own training data for each of yours, so that it forgets little

sample: null
held_out: 0.1  # of pairs; every label is trained on

epochs: 2
min_steps: 60
pairs_per_step: 4
pairs_per_batch: 4
learning_rate: 0.00002  # the judge's
screen_learning_rate: 0.001  # also that of the judge's early exits
margin: 2.0
ranking_weight: 0.3
frozen_layers: 6
precision: auto
checkpoint_every: 100
