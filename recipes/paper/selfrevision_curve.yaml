# yaml-language-server: $schema=../../schemas/selfrevision.json
# The paper's Figure 5.4: win rates against rounds and revisions. selfrevision.yaml says what it needs.
extends: selfrevision.yaml
name: selfrevision_curve_paper
curve:
  revisions: [1, 2, 3, 4, 5]
sweep:
  grid:
    model.name: [Qwen/Qwen2.5-VL-7B-Instruct, Qwen/Qwen2.5-VL-72B-Instruct, google/gemma-3-27b-it]
