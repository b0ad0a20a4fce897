# guard-text at a size for a CPU. docs/full-size.md has the commands and the outcome.
version: 1
kind: guard-text
name: smollm2-trial
backbone: HuggingFaceTB/SmolLM2-135M-Instruct
views: [html]
crop: 128
window: 2048
held_out: 0.2
epochs: 0.4
pairs_per_step: 4
pairs_per_batch: 4
learning_rate: 0.0002
head_learning_rate: 0.002
frozen_layers: 18
gradient_checkpointing: false
checkpoint_every: 50
