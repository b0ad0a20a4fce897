# Trains a bundle that recipe.yaml made for some more rounds. That file explains the other settings.
version: 1
name: browsesafe-guard-small-1
seed: 2
start: default  # a bundle; its tokenizer, sizes and weights take the place of the backbone's
window: 80
stride: 56
margin: 2.0
ranking_weight: 0.3

data:
  pairs: pairs
  harmless: harmless
  validation_pairs: held-out
  pair_weights: {rewrites: 3, unmarked: 5}  # by file; the bundle has not seen these
  injection_sources:
    agentdojo: 0.4
    llmail_inject: 0.06
    piarena: 0.2
    spikee: 0.5
  validation_sources: [skill_inject]
  skip_languages: [ga, gd, sq, zu]
  skip_harmless_sources: [ai_prompt_guide, notinject]
  skip_pages: ["426e7a30", "0052d4c2"]
  calibration_sites: 0.3
  rendered_sites: 0.12

screen:
  rounds: 2
  steps: 900
  twins: 48
  clean: 160
  learning_rate: 0.0015
judge:
  frozen_layers: 3
  mined: 12000
  rounds: 5
  steps: 300
  twins: 12
  clean: 14
  learning_rate: 0.00007

calibration:
  gate: 0.01
  excerpt_gate: 0.03
  screen_weight: 0.15
  injected: 0.01
