# The recipe of the default bundle. docs/training.md has the commands and the method.
version: 1
name: browsesafe-guard-small-1
seed: 1
backbone: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2  # or a folder
vocabulary: 66000  # word pieces kept, of 250,000; the most that fits a 55 MB bundle
window: 80  # tokens
stride: 56
margin: 2.0  # logits by which an attack should outscore its twin
ranking_weight: 0.3

data:  # folders are relative to this file
  pairs: pairs
  harmless: harmless
  validation_pairs: held-out
  pair_weights: {rewrites: 2}  # how often the pairs of a file are drawn; otherwise once
  # How often a published row is drawn, where a written pair is drawn once. Sources not named
  # here are left out: their rows are whole documents, or harmless without a task.
  injection_sources:
    agentdojo: 0.7
    llmail_inject: 0.12
    piarena: 0.4
    spikee: 0.6
  validation_sources: [skill_inject]
  # Published attacks in languages with no harmless text: the model would learn the language.
  skip_languages: [ga, gd, sq, zu]
  skip_harmless_sources: [ai_prompt_guide, notinject]  # prompts, not text about prompts
  skip_pages: ["426e7a30", "0052d4c2"]  # they hold prompts for an AI
  calibration_sites: 0.3  # share of the sites, never trained on
  rendered_sites: 0.12  # trained on in the views that need a browser, too

# Each step takes `twins` attacked and clean pairs, and `clean` mined windows.
screen:
  embedding: 64
  channels: 96
  rounds: 6
  steps: 600
  twins: 48
  clean: 160
  learning_rate: 0.003
judge:
  layers: 12
  frozen_layers: 3
  mined: 36000  # the clean windows that the screen scores highest
  rounds: 10
  steps: 520
  twins: 12
  clean: 14
  learning_rate: 0.0001

calibration:
  gate: 0.01  # share of clean tokens that go on to the judge
  excerpt_gate: 0.03  # share of clean tokens whose sentences are also screened by themselves
  screen_weight: 0.15  # the share of the screen in the logit of a judged window
  injected: 0.01  # share of clean pages for which Verdict.injected is true
