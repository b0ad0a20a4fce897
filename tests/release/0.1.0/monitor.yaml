# yaml-language-server: $schema=file:///browsesafe-guard/policies/schema.json
version: 1
extends: monitor  # balanced, strict, tolerant or monitor

# A percentage is the share of clean pages that reach the threshold.
# thresholds: {block: 0.5%, redact: 1%, warn: 2%}

# The first rule that matches wins.
rules:
#  - name: forum
#    host: forum.example.com
#    on_finding: redact

# `browsesafe-guard explain` prints an exception that is ready to paste.
exceptions:

# Where the agent may go, and what it may take there.
# outbound:
#   visit: [docs.example.com]
#   send: [shop.example.com]
#   secrets:
#     - {name: shop-token, env: SHOP_TOKEN, origins: ["https://shop.example.com"]}

audit:
  excerpts: true  # false: keep no page text
  near_misses: 0%  # with a sample, such as 10%, `policy tune` can estimate recall

proxy:
  # Their responses pass unscanned. A model's answer can quote a page that its own tools fetched.
  exempt_hosts:
    - api.anthropic.com
    - api.openai.com
    - generativelanguage.googleapis.com
    - api.mistral.ai
    - api.groq.com
    - api.deepseek.com
    - api.x.ai
