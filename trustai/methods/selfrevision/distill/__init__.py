"""Self-distillation: the model is fine-tuned on its own refined plans."""
