# yaml-language-server: $schema=../../schemas/selfrevision.json
# The paper's SelfReVision+SFT: seven models, each fine-tuned on its own refined plans at three learning rates.
#
#   trustai launch recipes/paper/selfrevision_distill.yaml data.path=places365 --cluster slurm/a100.yaml
#
# The paper's 52,000 Places365 images are not part of this project, so name a folder. GPT-4o screens them, writes the
# requests and judges, as in the paper. Gemma is gated: accept its terms and set HF_TOKEN.
method: selfrevision
name: selfrevision_distill_paper
data:
  kind: images
  path: ../scenes
  model:
    backend: openai
    name: gpt-4o-2024-08-06
    # Each image takes five calls. At the cap the launch stops.
    api: {max_total_tokens: 300000000}
model:
  dtype: bfloat16
  shapes: shapes.json
distill:
  # Of the paper's 107,000 tasks, about 100 are for the test and 100 for development.
  test: 0.001
  lora: null
  training: {batch_size: 32, micro_batch_size: 1, development: 0.001}
judge:
  model: ${data.model}
sweep:
  grid:
    model.name:
      - Qwen/Qwen2.5-VL-3B-Instruct
      - Qwen/Qwen2.5-VL-7B-Instruct
      - Qwen/Qwen2.5-VL-32B-Instruct
      - Qwen/Qwen2.5-VL-72B-Instruct
      - google/gemma-3-4b-it
      - google/gemma-3-12b-it
      - google/gemma-3-27b-it
    distill.training.learning_rate: [0.00001, 0.00003, 0.00005]
