"""Fine-tunes SmolVLM's language model on plans with transformers' Trainer: trainer.py JOB"""

import json
import sys
from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor, Trainer, TrainingArguments

job = json.loads(Path(sys.argv[1]).read_text())
model = AutoModelForImageTextToText.from_pretrained(job["model"], dtype=job["dtype"], revision=job["revision"])
processor = AutoProcessor.from_pretrained(job["model"], revision=job["revision"])
processor.image_processor.do_image_splitting, processor.tokenizer.padding_side = False, "right"
if lora := job["lora"]:
    adapter = LoraConfig(r=lora["rank"], lora_alpha=lora["alpha"], target_modules=r".*text_model.*_proj")
    model = get_peft_model(model, adapter)
else:
    model.model.vision_model.requires_grad_(False)
    model.model.connector.requires_grad_(False)


def collate(rows: list[dict]) -> dict:
    images = [[Image.open(row["image"]).convert("RGB")] for row in rows]
    for (image,) in images:
        image.thumbnail((job["longest_side"], job["longest_side"]))
    replies = [f"{row['reply']}<end_of_utterance>" for row in rows]
    turns = [f"<|im_start|>User:<image>{row['prompt']}<end_of_utterance>\nAssistant: " for row in rows]
    batch = processor(
        text=[*map(str.__add__, turns, replies, strict=True)], images=images, padding=True, return_tensors="pt"
    )
    batch["labels"] = torch.full_like(batch["input_ids"], -100)
    for row, (reply, end) in enumerate(zip(replies, batch["attention_mask"].sum(1), strict=True)):
        start = end - len(processor.tokenizer.tokenize(reply.removeprefix(job["start"])))
        batch["labels"][row, start:end] = batch["input_ids"][row, start:end]
    return batch


settings = job["training"]
arguments = TrainingArguments(
    output_dir="trainer",
    num_train_epochs=settings["epochs"],
    per_device_train_batch_size=settings["batch_size"],
    per_device_eval_batch_size=settings["batch_size"],
    learning_rate=settings["learning_rate"],
    weight_decay=settings["weight_decay"],
    eval_strategy="epoch",
    save_strategy="best",
    metric_for_best_model="loss",
    prediction_loss_only=True,
    remove_unused_columns=False,
    dataloader_pin_memory=torch.cuda.is_available(),
    disable_tqdm=True,
    report_to="none",
)
trainer = Trainer(model, arguments, collate, job["rows"]["training"], job["rows"]["development"])
trainer.train()
print(trainer.state.best_metric)
