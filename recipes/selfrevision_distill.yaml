# yaml-language-server: $schema=../schemas/selfrevision.json
# From a folder of pictures to a fine-tuned model and its win rate, at two learning rates. It runs on two CPU cores.
# For your own photographs: trustai launch selfrevision_distill.yaml data.path=FOLDER
method: selfrevision
data:
  kind: images
  path: scenes
  # A model this small turns good photographs away. With a larger one, remove the next two lines.
  filter: []
  start: "Things to do:\n1. Put the"
  requests: 3
  decoding: {max_new_tokens: 64, no_repeat_ngram: 4}
model:
  name: HuggingFaceTB/SmolVLM-256M-Instruct
# `prompts`, `form`, `both_orders` and the n-gram bans are aids for a model this small. The defaults are the paper's.
solver: {steps: CRV, revisions: 1, max_rounds: 1, both_orders: true, no_copy_ngram: 8}
decoding: {max_new_tokens: 64, no_repeat_ngram: 8}
prompts: {style: short}
form:
  min_steps: 2
  max_steps: 4
  max_problems: 1
  critique_start: "Problems:\n1. The plan does not"
distill:
  test: 0.25
  training: {epochs: 3, batch_size: 4, development: 0.2}
judge:
  model: ${model}
  criteria: [overall]
sweep:
  grid:
    distill.training.learning_rate: [0.0002, 0.001]
