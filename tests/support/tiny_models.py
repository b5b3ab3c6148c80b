"""Real architectures with a few random weights and a tokenizer of their own, built with no download."""

TEXT = "Steps: 1. Pick up the red cup.\n2. Put it on the table.\n\n3. Answer: A B Tie Yes No user assistant plan"

TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<turn>{{ m.role }}\n{% if m.content is string %}{{ m.content }}{% else %}"
    "{% for part in m.content %}{{ 'IMAGE' if part.type == 'image' else part.text }}{% endfor %}{% endif %}<end>\n"
    "{% endfor %}{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
)

SIZE = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
SIGLIP = SIZE | {"image_size": 32, "patch_size": 8}


def tokenizer(**extra):
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
    from transformers import PreTrainedTokenizerFast

    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    special = ["<pad>", "<bos>", "<end>", "<turn>", *extra.values()]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet, show_progress=False)
    core.train_from_iterator([TEXT], trainer)
    names = {"pad_token": "<pad>", "bos_token": "<bos>", "eos_token": "<end>", "extra_special_tokens": extra}
    return PreTrainedTokenizerFast(tokenizer_object=core, chat_template=TEMPLATE, **names)


def language(words, **extra):
    tokens = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "vocab_size": len(words)}
    return (
        SIZE
        | tokens
        | {"num_key_value_heads": 2, "max_position_embeddings": 2048, "tie_word_embeddings": False}
        | extra
    )


def qwen2_5_vl(t):
    words = tokenizer(image_token="<|image_pad|>", video_token="<|video_pad|>", a_token="<|vs|>", b_token="<|ve|>")
    images = t.Qwen2VLImageProcessor(size={"shortest_edge": 56 * 56, "longest_edge": 168 * 168})
    template = TEMPLATE.replace("IMAGE", "<|vs|><|image_pad|><|ve|>")
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
    vision = {"depth": 2, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 32}
    config = t.Qwen2_5_VLConfig(
        text_config=language(words, rope_parameters=rope),
        vision_config=vision | {"fullatt_block_indexes": [1]},
        **dict(
            zip(
                ["image_token_id", "video_token_id", "vision_start_token_id", "vision_end_token_id"],
                range(4, 8),
                strict=True,
            )
        ),
    )
    processor = t.Qwen2_5_VLProcessor(images, words, t.Qwen2VLVideoProcessor(), chat_template=template)
    return t.Qwen2_5_VLForConditionalGeneration(config), processor


def gemma3(t):
    words = tokenizer(boi_token="<start_of_image>", eoi_token="<end_of_image>", image_token="<image_soft_token>")
    layers = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 12, "head_dim": 8}
    config = t.Gemma3Config(
        text_config=language(words, query_pre_attn_scalar=4, **layers),
        vision_config=SIGLIP,
        tie_word_embeddings=False,
        mm_tokens_per_image=16,
        boi_token_index=4,
        eoi_token_index=5,
        image_token_index=6,
    )
    images, template = (
        t.Gemma3ImageProcessor(size={"height": 32, "width": 32}),
        TEMPLATE.replace("IMAGE", "<start_of_image>"),
    )
    return t.Gemma3ForConditionalGeneration(config), t.Gemma3Processor(images, words, template, image_seq_length=16)


def paligemma(t):
    """Its prompt attends both ways, so no prefix of it can be shared."""
    words = tokenizer(image_token="<image>")
    words.chat_template = None
    images = t.SiglipImageProcessor(size={"height": 32, "width": 32})
    images.image_seq_length = 16
    processor = t.PaliGemmaProcessor(images, words)
    text = language(processor.tokenizer, model_type="gemma", head_dim=8)
    sizes = {
        "projection_dim": 32,
        "hidden_size": 32,
        "vocab_size": text["vocab_size"],
        "image_token_index": 4,
        "tie_word_embeddings": False,
    }
    config = t.PaliGemmaConfig(text_config=text, vision_config=SIGLIP | {"projection_dim": 32}, **sizes)
    return t.PaliGemmaForConditionalGeneration(config), processor


def llama(t):
    return t.LlamaForCausalLM(t.LlamaConfig(**language(words := tokenizer()))), words


def gpt2(t):
    (words := tokenizer()).chat_template = None
    config = t.GPT2Config(
        n_embd=32,
        n_layer=2,
        n_head=4,
        n_positions=128,
        vocab_size=len(words),
        eos_token_id=2,
        tie_word_embeddings=False,
    )
    return t.GPT2LMHeadModel(config), words


def lfm2(t):
    """It has convolution layers, whose state is no key and value."""
    config = t.Lfm2Config(**language(words := tokenizer(), layer_types=["conv", "full_attention"]))
    return t.Lfm2ForCausalLM(config), words


def t5(t):
    (words := tokenizer()).chat_template = None
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4, "vocab_size": len(words)}
    return t.T5ForConditionalGeneration(t.T5Config(decoder_start_token_id=0, eos_token_id=2, **sizes)), words


def framed():
    """A tokenizer that puts special tokens around a text, and has a mask."""
    from tokenizers.processors import TemplateProcessing

    (words := tokenizer(sentinel_token="<extra_id_0>")).chat_template = None
    words.add_special_tokens({"mask_token": "<mask>"})
    pair, special = "<bos> $A <end> $B <end>", [("<bos>", 1), ("<end>", 2)]
    words.backend_tokenizer.post_processor = TemplateProcessing("<bos> $A <end>", pair, special)
    return words


def bart(t):
    sizes = {"layers": 2, "attention_heads": 4, "ffn_dim": 64}
    sizes = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    tokens = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
    config = t.BartConfig(d_model=32, vocab_size=len(words := framed()), tie_word_embeddings=False, **sizes, **tokens)
    module = t.BartForConditionalGeneration(config)
    module.final_logits_bias[0, 2], module.final_logits_bias[0, 3:] = 2.5, -3
    for token, text in enumerate(words.batch_decode([[token] for token in range(len(words))])):
        if text.isascii() and text.strip().isalpha():
            module.final_logits_bias[0, token] = 0  # so that it writes words, and stops in time
    return module, words


def m2m100(t):
    import json
    import tempfile
    from pathlib import Path

    import sentencepiece

    spm, vocabulary = Path(tempfile.mkdtemp(), "spm.model"), Path(tempfile.mkdtemp(), "vocab.json")
    with spm.open("wb") as file:
        options = {"vocab_size": 60, "hard_vocab_limit": False, "minloglevel": 2}
        sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter([TEXT]), model_writer=file, **options)
    pieces = sentencepiece.SentencePieceProcessor(str(spm))
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *map(pieces.id_to_piece, range(3, len(pieces)))]
    vocabulary.write_text(json.dumps({token: at for at, token in enumerate(tokens)}))
    sizes = {"layers": 1, "attention_heads": 4, "ffn_dim": 32}
    sizes = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    config = t.M2M100Config(d_model=32, vocab_size=len(tokens) + 108, **sizes)
    return t.M2M100ForConditionalGeneration(config), t.M2M100Tokenizer(str(vocabulary), str(spm))


def bert(t):
    config = t.BertConfig(**SIZE, vocab_size=len(words := framed()), max_position_embeddings=1300)
    return t.BertForMaskedLM(config), words


def classifier(t):
    labels = dict(enumerate(["entailment", "acceptable", "toxic"]))
    config = t.BertConfig(**SIZE, vocab_size=len(words := framed()), max_position_embeddings=1300, id2label=labels)
    return t.BertForSequenceClassification(config), words


def save(name, folder):
    import torch
    import transformers

    torch.manual_seed(0)
    module, processor = globals()[name](transformers)
    with torch.no_grad():  # the usual small weights, and Gemma's projector of zeros, would ignore the context
        for weight in module.parameters():
            if weight.ndim > 1:
                weight.normal_(0, 1.5 / weight[0].numel() ** 0.5)
        if name == "gemma3":  # its text embeddings are scaled up, and would drown the image
            module.model.multi_modal_projector.mm_input_projection_weight *= 8
    module.save_pretrained(folder)
    processor.save_pretrained(folder)
