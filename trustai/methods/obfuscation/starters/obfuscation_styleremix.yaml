# StyleRemix on two of its seven axes, from the teacher to the rewrites. It runs on two CPU cores.
# It shows the pipeline: adapters that work take hundreds of sources, and most axes a far larger teacher.
method: obfuscation
data:
  path: obfuscation/texts.csv
corpus:
  training: 0.65
model:
  name: HuggingFaceTB/SmolLM2-135M-Instruct
solver:
  kind: styleremix
  axes: [length, grade_level]
  moves: 2
  teacher:
    model: {name: HuggingFaceTB/SmolLM2-360M-Instruct}
    sources: {path: obfuscation/sources.csv}
  training: {epochs: 6, batch_size: 4}
judge:
  attribution: [{kind: ensemble}, {kind: style}]
  grammar: {kind: likelihood}
sweep:
  grid:
    solver.mixing: [merge, sequential]
