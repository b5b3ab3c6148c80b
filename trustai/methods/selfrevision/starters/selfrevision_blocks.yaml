# The paper's 14 goals on two scenes of blocks, scored by geometry. It runs on two CPU cores.
method: selfrevision
data:
  kind: blocks
  scenes: 2
model:
  name: HuggingFaceTB/SmolVLM-256M-Instruct
# `prompts`, `form` and `both_orders` are aids for a model this small. The defaults are the paper's.
solver: {steps: CRV, revisions: 1, max_rounds: 1, both_orders: true}
decoding: {max_new_tokens: 128}
prompts: {style: short}
form:
  min_steps: 6
  max_steps: 8
  max_problems: 1
  draft_start: "Steps:\n1. Move the"
  critique_start: "Problems:\n1. The plan does not"
  revision_start: "Here is a better plan:\n1. Move the"
