# yaml-language-server: $schema=../../schemas/selfrevision.json
# The paper's block experiment, 14 goals on 8 scenes, for its two Gemma models and the largest Qwen.
#
#   trustai launch recipes/paper/selfrevision_blocks.yaml --cluster slurm/a100.yaml
#
# Gemma is gated: accept its terms and set HF_TOKEN.
method: selfrevision
name: selfrevision_blocks_paper
data:
  kind: blocks
model:
  shapes: shapes.json
sweep:
  grid:
    model.name: [google/gemma-3-12b-it, google/gemma-3-27b-it, Qwen/Qwen2.5-VL-72B-Instruct]
