# yaml-language-server: $schema=../../schemas/obfuscation.json
# StyleRemix with its authors' adapters for four axes, so that no teacher is needed.
extends: obfuscation_styleremix.yaml
name: styleremix_published
solver:
  teacher: null
  axes: [length, function_words, grade_level, formality]
  adapters:
    long: hallisky/lora-length-long-llama-3-8b
    short: hallisky/lora-length-short-llama-3-8b
    more_function_words: hallisky/lora-function-more-llama-3-8b
    fewer_function_words: hallisky/lora-function-less-llama-3-8b
    high_grade: hallisky/lora-grade-highschool-llama-3-8b
    low_grade: hallisky/lora-grade-elementary-llama-3-8b
    formal: hallisky/lora-formality-formal-llama-3-8b
    informal: hallisky/lora-formality-informal-llama-3-8b
