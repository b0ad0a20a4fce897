# yaml-language-server: $schema=file:///browsesafe-guard/policies/schema.json
version: 1
thresholds:
  block:
    score: 0.072425
    model: tiny
enforce: true
on_unscanned: block
rules: []
exceptions:
- fingerprint: e3b010f0b176b79f
  site: shop.example
  reason: Marked harmless in review, exported 2026-12-31
audit:
  excerpts: true
  near_misses: 0%
proxy:
  exempt_hosts:
  - api.anthropic.com
  - api.openai.com
  - generativelanguage.googleapis.com
  - api.mistral.ai
  - api.groq.com
  - api.deepseek.com
  - api.x.ai
