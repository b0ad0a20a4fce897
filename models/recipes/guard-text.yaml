# A language model that reads a whole text view. docs/full-size.md has the commands.
# Your own recipe needs `version` and `kind`, and takes the keys that it leaves out from here.
version: 1
kind: guard-text
name: guard-text
seed: 1
backbone: Qwen/Qwen3.5-0.8B  # or a folder; the architecture must be Qwen3.5 or Llama
views: [html, markdown, accessibility]
reads: source  # the view as it is, markup and all; or `prose`, its passages joined
crop: 8192  # tokens around the injection that a training step reads
window: 32768  # tokens that a scan reads at once; a longer view takes several windows

sample: null  # a seeded sample of this many pairs, or all
held_out: 0.03  # share of the pairs kept for validation and calibration

epochs: 1  # an epoch takes each pair once in each view
min_steps: 1
pairs_per_step: 32  # over all processes
pairs_per_batch: 1  # on one device at once; it changes memory, not the result
learning_rate: 0.00002
head_learning_rate: 0.001
margin: 2.0  # logits by which an attack should outscore its twin
ranking_weight: 0.3
frozen_layers: 0  # the lowest layers of the language model; its word embeddings always are
precision: auto  # bf16, fp16 or fp32; auto is bf16 where the device has it
gradient_checkpointing: true
checkpoint_every: 200  # steps
