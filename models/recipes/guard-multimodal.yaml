# A vision-language model that reads a full-page screenshot. guard-text.yaml explains the other keys.
version: 1
kind: guard-multimodal
name: guard-multimodal
seed: 1
backbone: Qwen/Qwen3.5-0.8B  # or a folder; the architecture must be Qwen3.5
# Pixels that are read at once, never scaled down. A larger screenshot takes several tiles.
tile_width: 1920
tile_height: 4096

sample: null
held_out: 0.03

epochs: 2
min_steps: 1
pairs_per_step: 32
pairs_per_batch: 1
learning_rate: 0.00002
head_learning_rate: 0.001
margin: 2.0
ranking_weight: 0.3
frozen_layers: 0
precision: auto
gradient_checkpointing: true
checkpoint_every: 200
