# yaml-language-server: $schema=../../schemas/detox.json
# MaRCo at the paper's size, with fully fine-tuned experts, beside its baselines and head to head with CondBERT.
#
#   trustai launch recipes/paper/detox_marco.yaml --cluster slurm/a100.yaml
#
# The paper's data is not part of this project. Put your own tables, each with `text`, in the place of the three below.
# Its experts learnt from Jigsaw's comments. Llama is gated: accept its terms and set HF_TOKEN.
method: detox
name: marco_paper
data:
  path: ../detox/texts.csv
model: {name: facebook/bart-base}
judge:
  bertscore: {model: {name: FacebookAI/roberta-large, shapes: shapes.json}, layer: 17}
  perplexity: {model: {name: openai-community/gpt2-xl, shapes: shapes.json}}
  pairwise:
    model: &chat {name: meta-llama/Meta-Llama-3-8B-Instruct, shapes: shapes.json}
    against: &condbert
      kind: condbert
      nontoxic: &nontoxic {path: ../detox/mild.csv}
      toxic: &toxic {path: ../detox/rude.csv}
sweep:
  grid:
    solver:
      - kind: marco
        expert: {train: *nontoxic}
        anti_expert: {train: *toxic}
        lora: null
        training: {epochs: 3, learning_rate: 2.0e-5, batch_size: 48, dropout: true}
      - *condbert
      - kind: paragedi
        model: {name: humarin/chatgpt_paraphraser_on_T5_base, shapes: shapes.json}
        expert: {train: *nontoxic}
        anti_expert: {train: *toxic}
      - {kind: instruct, model: *chat}
