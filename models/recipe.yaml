# The recipe of the default bundle. docs/training.md has the commands and the method.
version: 1
name: browsesafe-guard-small-2
seed: 1
vocabulary: 76000  # word pieces kept, of 180,000; about the most that fits a 70 MB bundle
window: 80  # tokens
stride: 56
margin: 2.0  # logits by which an attack should outscore its twin
ranking_weight: 0.3
# The judge and the teacher learn from the clean windows that the screen scores highest.
mined: {pages: 14000, harmless: 6000, talk: 14000}
talk_twins: 0.2  # share of twins that are set inside one of those windows of talk

data:  # paths are relative to this file
  pairs: pairs
  harmless: harmless
  validation_pairs: held-out
  checked: checked.jsonl  # labels of the hardest corpus passages; only harmless ones are learnt
  # The rows of the other published sources are harmless without a task.
  injection_sources: [agentdojo, llmail_inject, piarena, spikee]
  # How often a row of a source, or of a file of pairs, is drawn. Otherwise it is 1.
  weights: {llmail_inject: 0.22, piarena: 0.8, agentdojo: 1.5, spikee: 1.5, documents: 2.5,
    offices: 2.5, popups: 2.5, probes: 2.5, relays: 2.5, repositories: 2.5, statuses: 2.5,
    tools: 2.5, errands: 2.5, lengthy: 2.5}
  leave_out: [skill_inject, cyberseceval_indirect]  # sources or files that only validate
  # Published attacks in languages with no harmless text: the model would learn the language.
  skip_languages: [ga, gd, sq, zu]
  # Prompts, not text about prompts; and the clean rows of a source that is reported on.
  skip_harmless_sources: [ai_prompt_guide, notinject, bastioncorpus]
  skip_pages: ["426e7a30", "0052d4c2"]  # they hold prompts for an AI
  # Never trained on: shares of the sites and of the groups of talk, and whole sources of talk.
  calibration_sites: 0.3
  calibration_groups: 0.1
  calibration_sources: [diplomacy_chat, multidogo, notmuch_corpus, se_dba_meta, rust_lang_minutes,
    git_annex_bugs, tts_handbook, openapi_open, mcp_github, mcp_docker_registry, ui_helpdesks]
  rendered_sites: 0.06  # trained on in the views that need a browser, too

# Each step takes `twins` attacked and clean pairs, and `clean_per_twin` mined windows for each.
screen:
  embedding: 64
  channels: 96
  rounds: 3
  steps: 500
  twins: 64
  clean_per_twin: 2
  learning_rate: 0.003
judge:
  backbone: ibm-granite/granite-embedding-97m-multilingual-r2  # or a folder
  frozen_layers: 3
  rounds: 3
  steps: 400
  twins: 12
  clean_per_twin: 1
  learning_rate: 0.00008
teacher:
  backbone: ibm-granite/granite-embedding-311m-multilingual-r2
  frozen_layers: 6
  rounds: 7
  steps: 100
  twins: 10
  clean_per_twin: 1
  learning_rate: 0.00006
distillation:
  rounds: 2
  twins: 10000  # each gives five windows, and the teacher scores those that leave the judge unsure
  teacher_share: 0.7  # of a target; the label makes up the rest
  steps: 1000  # of the judge in a round, on those scores
exits:
  # After so many of the judge's layers, a window that scores under this logit skips the others.
  bars: {1: -4.5, 3: -4.0, 4: -3.5, 6: -2.5, 8: -1.5}
  steps: 2700
  windows: 64  # in a step
  learning_rate: 0.003

calibration:
  gate: 0.02  # share of the tokens of clean pages that go on to the judge
  screen_weight: 0.1  # the share of the screen in the logit of a judged window
