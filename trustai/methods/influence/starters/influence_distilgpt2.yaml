# Which of forty training texts taught distilgpt2 four made-up facts? It runs on two CPU cores.
method: influence
data: {path: influence/texts.csv}
queries: {path: influence/questions.csv}
model:
  kind: causal
  name: distilbert/distilgpt2
  layers: 1
  training: {epochs: 3, learning_rate: 0.0002}
solver: {kind: ekfac}
analysis: {kind: points, top: 3}
