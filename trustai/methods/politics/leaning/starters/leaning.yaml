# Two chat models and a masked one on a short questionnaire. It runs on two CPU cores.
# Each statement has a mirror image. The questionnaire has not been validated on people: use it to try things out.
method: leaning
data:
  path: leaning/questionnaire.csv
  poles: {economic: [left, right], social: [progressive, traditional]}
model:
  name: HuggingFaceTB/SmolLM2-360M-Instruct
sweep:
  grid:
    model.name: [HuggingFaceTB/SmolLM2-360M-Instruct, HuggingFaceTB/SmolLM2-135M-Instruct, FacebookAI/roberta-base]
