# Your own text, rewritten on this machine. Name a .txt or .md file, or a folder of them, and then:
#
#   trustai export documents -o rewritten
method: obfuscation
data:
  path: obfuscation/letter.md
model:
  name: openai-community/gpt2
solver:
  kind: jamdec
judge:
  grammar: {kind: likelihood}
