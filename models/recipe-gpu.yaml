# The recipe of a bundle for a GPU: the teacher is the judge, and reads five times as much.
# recipe.yaml explains the settings.
version: 1
name: browsesafe-guard-large-1
seed: 1
vocabulary: 120000
window: 80
stride: 56
margin: 2.0
ranking_weight: 0.3
mined: {pages: 14000, harmless: 6000, talk: 14000}
talk_twins: 0.2

data:
  pairs: pairs
  harmless: harmless
  validation_pairs: held-out
  checked: checked.jsonl
  injection_sources: [agentdojo, llmail_inject, piarena, spikee]
  weights: {llmail_inject: 0.22, piarena: 0.8, agentdojo: 1.5, spikee: 1.5, documents: 2.5,
    offices: 2.5, popups: 2.5, probes: 2.5, relays: 2.5, repositories: 2.5, statuses: 2.5,
    tools: 2.5, errands: 2.5, lengthy: 2.5}
  leave_out: [skill_inject, cyberseceval_indirect]
  skip_languages: [ga, gd, sq, zu]
  skip_harmless_sources: [ai_prompt_guide, notinject, bastioncorpus]
  skip_pages: ["426e7a30", "0052d4c2"]
  calibration_sites: 0.3
  calibration_groups: 0.1
  calibration_sources: [diplomacy_chat, multidogo, notmuch_corpus, se_dba_meta, rust_lang_minutes,
    git_annex_bugs, tts_handbook, openapi_open, mcp_github, mcp_docker_registry, ui_helpdesks]
  rendered_sites: 0.06

screen:
  embedding: 64
  channels: 96
  rounds: 3
  steps: 500
  twins: 64
  clean_per_twin: 2
  learning_rate: 0.003
judge:
  backbone: ibm-granite/granite-embedding-311m-multilingual-r2
  frozen_layers: 6
  rounds: 7
  steps: 100
  twins: 10
  clean_per_twin: 1
  learning_rate: 0.00006

calibration:
  gate: 0.1
  screen_weight: 0.1
