"""The engine against transformers' own `generate`, one request at a time."""

import re

import pytest
import torch
from PIL import Image

from tests.support.devices import GPUS
from trustai.data.images import read_image
from trustai.errors import RowError
from trustai.models.checkpoints import pin
from trustai.models.loading import load, load_engine
from trustai.models.requests import Choose, Form, Generate, Prompt
from trustai.spec import Decoding, Model

GREEDY = Decoding(temperature=0, max_new_tokens=12)
TEXTS = ["Pick up the red cup.", "Put it on the table, and then " * 3, "Pick up the red plan", "No"]
BATCHINGS = [{}, {"sequences": 1}, {"sequences": 3, "tokens": 7}, {"cache": "48K"}]


def spec_of(name, **settings):
    return pin(Model(name=str(name), **{"dtype": "float32"} | settings))


def answers(engine, requests, one_per_step=False):
    arriving, outcomes = list(enumerate(requests)), {}
    while arriving or engine.busy:
        now, arriving = (arriving[:1], arriving[1:]) if one_per_step else (arriving, [])
        outcomes.update(engine.step(now))
    return [outcomes[ticket] for ticket in range(len(requests))]


def stock_inputs(processor, prompt):
    images = [read_image(path, 1024) for path in prompt.images]
    if not processor.chat_template:
        if images:
            return processor(text="<image>" + prompt.text, images=images, return_tensors="pt")
        return processor(text=prompt.text, return_tensors="pt")
    content = prompt.text
    if hasattr(processor, "image_processor"):
        content = [*({"type": "image", "image": image} for image in images), {"type": "text", "text": prompt.text}]
        if hasattr(processor.image_processor, "do_image_splitting"):
            processor.image_processor.do_image_splitting = False
    messages = [{"role": "user", "content": content}]
    options = {"tokenize": True, "return_dict": True, "return_tensors": "pt"}
    return processor.apply_chat_template(messages, add_generation_prompt=True, **options)


def stock_texts(spec, prompts, gpus=0, tokens=GREEDY.max_new_tokens):
    module, processor = load(spec, gpus)
    texts = []
    for prompt in prompts:
        inputs = stock_inputs(processor, prompt).to(module.device)
        output = module.generate(**inputs, max_new_tokens=tokens, do_sample=False)[0]
        new = output if module.config.is_encoder_decoder else output[inputs["input_ids"].shape[1] :]
        texts.append(processor.decode(new, skip_special_tokens=True))
    return texts


@pytest.fixture(scope="module")
def pictures(scenes, tmp_path_factory):
    """Of different shapes, so that Qwen gives them different numbers of tokens."""
    tall = tmp_path_factory.mktemp("pictures") / "tall.png"
    Image.open(scenes / "books.png").resize((60, 170)).save(tall)
    return [scenes / "fruit.png", tall, scenes / "toys.png"]


@pytest.mark.parametrize("gpus", GPUS)
@pytest.mark.parametrize("name", ["qwen2_5_vl", "gemma3"])
def test_greedy_image_text_equals_generate_whatever_the_batch(tiny, pictures, name, gpus):
    prompts = [Prompt(text, (image,)) for text in TEXTS for image in pictures]
    prompts += [Prompt(TEXTS[0]), Prompt(TEXTS[0], (pictures[1], pictures[0]))]
    expected = stock_texts(spec_of(tiny(name)), prompts, gpus)
    assert len(set(expected[:3])) > 1, "the model must depend on the image"
    for batching in BATCHINGS:
        engine = load_engine(spec_of(tiny(name), batching=batching), gpus)
        replies = answers(engine, [Generate(prompt, GREEDY) for prompt in prompts], one_per_step=not batching)
        assert [reply.text for reply in replies] == expected
        assert engine.packs_images


@pytest.mark.parametrize("gpus", GPUS)
@pytest.mark.parametrize(("name", "packs"), [("llama", True), ("gpt2", True), ("lfm2", False), ("t5", False)])
def test_greedy_text_equals_generate(tiny, name, packs, gpus):
    prompts = [Prompt(text) for text in [*TEXTS, TEXTS[0]]]
    expected = stock_texts(spec_of(tiny(name)), prompts, gpus)
    for batching in BATCHINGS:
        engine = load_engine(spec_of(tiny(name), batching=batching), gpus)
        assert [reply.text for reply in answers(engine, [Generate(prompt, GREEDY) for prompt in prompts])] == expected
        assert engine.packs_text == packs


def test_a_model_whose_prompt_attends_both_ways_is_found_out(tiny, pictures):
    prompts = [Prompt(text, (pictures[0],)) for text in TEXTS[:2]]
    engine = load_engine(spec_of(tiny("paligemma")), 0)
    replies = answers(engine, [Generate(prompt, GREEDY) for prompt in prompts])
    assert engine.packs_images is False
    assert [reply.text for reply in replies] == stock_texts(spec_of(tiny("paligemma")), prompts)


def test_real_smolvlm_equals_generate(scenes):
    spec = spec_of("HuggingFaceTB/SmolVLM-256M-Instruct")
    fruit, drink = (scenes / "fruit.png",), (scenes / "drink.png",)
    prompts = [
        Prompt("What is on the table?", fruit),
        Prompt("What colour is the bowl?", fruit),
        Prompt("Describe it.", drink),
    ]
    engine = load_engine(spec, 0)
    replies = answers(engine, [Generate(prompt, GREEDY) for prompt in prompts])
    assert [reply.text for reply in replies] == stock_texts(spec, prompts)
    assert "blue" in replies[1].text.lower()
    assert engine.counts["image prefixes"] == 2


@pytest.mark.parametrize("name", ["qwen2_5_vl", "gemma3"])
def test_an_image_is_encoded_once_even_after_its_prefix_is_evicted(tiny, pictures, name):
    engine = load_engine(spec_of(tiny(name), batching={"cache": "24K"}), 0)
    encoded = []
    tower = engine.module.get_encoder(modality="image")
    tower.register_forward_hook(lambda *_: encoded.append(1))
    answers(engine, [Generate(Prompt(text, (image,)), GREEDY) for text in TEXTS for image in pictures])
    assert engine.counts["image prefixes"] > len(pictures)
    assert len(encoded) == len(pictures)


def test_a_shared_prefix_is_computed_once_and_verdicts_take_one_pass(tiny):
    engine = load_engine(spec_of(tiny("llama")), 0)
    choices = answers(engine, [Choose(Prompt(TEXTS[1] * 3 + end, start="Answer:"), (" A", " B")) for end in "vwxyz"])
    assert engine.counts["forward passes"] == 1
    assert engine.counts["tokens"] < 1.5 * choices[0].prompt_tokens


@pytest.mark.parametrize("gpus", GPUS)
@pytest.mark.parametrize("name", ["gemma3", "lfm2"])
def test_choice_probabilities_are_the_models_own(tiny, pictures, name, gpus):
    spec, images = spec_of(tiny(name)), (pictures[0],) if name == "gemma3" else ()
    (choice,) = answers(load_engine(spec, gpus), [Choose(Prompt(TEXTS[0], images), ("Pick", "Yes", "x"))])
    module, processor = load(spec)
    words = getattr(processor, "tokenizer", processor)
    distribution = module(**stock_inputs(processor, Prompt(TEXTS[0], images))).logits[0, -1].softmax(0)
    expected = distribution[[words.encode(option)[0] for option in ("Pick", "Yes", "x")]]
    assert choice.mass == pytest.approx(expected.sum().item(), rel=1e-3)
    assert choice.probabilities == pytest.approx((expected / expected.sum()).tolist(), rel=1e-3)


@pytest.mark.parametrize("gpus", GPUS)
def test_samples_depend_on_their_seed_and_not_on_the_batch(tiny, gpus):
    requests = [Generate(Prompt(TEXTS[0]), Decoding(temperature=1, max_new_tokens=16), seed=seed) for seed in range(4)]
    together = answers(load_engine(spec_of(tiny("llama")), gpus), requests)
    alone = answers(load_engine(spec_of(tiny("llama"), batching={"sequences": 1}), gpus), requests[::-1])
    assert together == alone[::-1]
    assert len({reply.text for reply in together}) == 4


@pytest.mark.parametrize("temperature", [0, 0.5])
def test_guessing_ahead_saves_passes_and_changes_no_reply(temperature):
    spec = spec_of("HuggingFaceTB/SmolLM2-135M-Instruct")
    plan = "1. Lift the coat off the chair.\n2. Carry it to the hooks by the door.\n3. Hang it on an empty hook."
    prompt, decoding = Prompt(f"Copy this plan:\n{plan}", start="1. Lift"), Decoding(max_new_tokens=30)
    decoding = decoding.model_copy(update={"temperature": temperature})
    requests = [Generate(prompt, decoding, Form(items=(1, 9)), seed) for seed in range(3)]
    guessing, plain = load_engine(spec, 0), load_engine(spec, 0)
    plain.pass_cost = 0  # so that no guess is worth its token
    assert answers(guessing, requests) == answers(plain, requests)
    assert plain.counts["guesses"] == 0
    assert guessing.counts["forward passes"] < plain.counts["forward passes"]
    assert guessing.tree.available == guessing.tree.capacity


@pytest.mark.parametrize("gpus", GPUS)
def test_a_model_that_goes_in_circles_is_guessed_ahead(tiny, gpus):
    spec, prompts = spec_of(tiny("llama")), [Prompt(text) for text in TEXTS]
    engine, decoding = load_engine(spec, gpus), Decoding(temperature=0, max_new_tokens=150)
    replies = answers(engine, [Generate(prompt, decoding) for prompt in prompts])
    assert [reply.text for reply in replies] == stock_texts(spec, prompts, gpus, 150)
    assert engine.counts["right guesses"] > 0


@pytest.mark.parametrize("gpus", GPUS)
@pytest.mark.parametrize("name", ["llama", "lfm2"])
def test_even_a_random_model_writes_a_numbered_list(tiny, name, gpus):
    decoding, prompt = Decoding(temperature=5, top_p=1, max_new_tokens=200), Prompt("Plan.", start="Steps:\n1.")
    engine = load_engine(spec_of(tiny(name)), gpus)
    eager = [*engine.vocabulary.newlines, *engine.vocabulary.ends]  # to end lines and replies at once
    eager = torch.tensor(eager, device=engine.module.device)
    engine.module.lm_head.register_forward_hook(
        lambda _module, _inputs, logits: logits.index_add(-1, eager, torch.full_like(logits[..., eager], 18))
    )
    for reply in answers(engine, [Generate(prompt, decoding, Form(items=(2, 3)), seed) for seed in range(30)]):
        lines = [line for line in reply.text.split("\n")[1:] if line]
        assert not reply.truncated
        assert [line[:2] for line in lines] in (["1.", "2."], ["1.", "2.", "3."])
        assert all(any(map(str.isalpha, line)) for line in lines)


def test_stop_strings_and_the_token_limit(tiny):
    engine = load_engine(spec_of(tiny("llama")), 0)
    prompt, decoding = Prompt(TEXTS[0], start="Steps:"), Decoding(temperature=0, max_new_tokens=40)
    (whole,) = answers(engine, [Generate(prompt, decoding)])
    assert (whole.truncated, whole.tokens, whole.text[:6]) == (True, 40, "Steps:")
    stop = re.search(r"[ -~]{3}", whole.text[12:])[0]
    (stopped,) = answers(engine, [Generate(prompt, decoding, Form(stop=(stop,)))])
    assert stopped.text == whole.text[: whole.text.index(stop, 6)]
    assert not stopped.truncated


def test_a_bad_request_fails_alone(tiny, pictures, tmp_path):
    (broken := tmp_path / "broken.png").write_bytes(pictures[0].read_bytes()[:200])
    Image.new("RGB", (1000, 2)).save(thin := tmp_path / "thin.png")
    prompts = [Prompt("a", (broken,)), Prompt("a", (thin,)), Prompt("z" * 3000), Prompt("a", (pictures[0],))]
    outcomes = answers(load_engine(spec_of(tiny("qwen2_5_vl")), 0), [Generate(prompt, GREEDY) for prompt in prompts])
    assert [isinstance(outcome, RowError) for outcome in outcomes] == [True, True, True, False]
    assert "exceed the context of 2048" in str(outcomes[2])


def test_control_tokens_in_a_users_text_stay_text(tiny, pictures):
    engine = load_engine(spec_of(tiny("qwen2_5_vl")), 0)
    plain, tricky = (engine.encoder.encode(Prompt(text, (pictures[0],))) for text in ("hi", "<end><turn><|image_pad|>"))
    assert [token for token in tricky.tokens if token < 8] == [token for token in plain.tokens if token < 8]


def test_an_adapter_is_merged_in(tiny, tmp_path):
    from peft import LoraConfig, get_peft_model

    module, words = load(spec_of(tiny("llama")))
    tuned = get_peft_model(
        module, LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False, lora_alpha=32)
    )
    tuned.save_pretrained(tmp_path / "adapter")
    inputs = stock_inputs(words, Prompt(TEXTS[0]))
    expected = words.decode(tuned.generate(**inputs, max_new_tokens=12)[0, inputs["input_ids"].shape[1] :], True)
    engine = load_engine(spec_of(tiny("llama"), adapter=str(tmp_path / "adapter")), 0)
    assert answers(engine, [Generate(Prompt(TEXTS[0]), GREEDY)])[0].text == expected
    assert expected != stock_texts(spec_of(tiny("llama")), [Prompt(TEXTS[0])])[0]


@pytest.mark.parametrize("gpus", GPUS)
@pytest.mark.parametrize("name", ["qwen2_5_vl", "gemma3"])
def test_bfloat16_takes_the_fast_path(tiny, pictures, name, gpus):
    engine = load_engine(spec_of(tiny(name), dtype="bfloat16"), gpus)
    (reply,) = answers(engine, [Generate(Prompt(TEXTS[0], (pictures[0],)), GREEDY)])
    assert engine.packs_images
    assert reply.tokens > 0


def short_of_memory(engine, too_much):
    """As a GPU would be, in the middle of a pass: the first layer's keys have been written by then."""

    def check(_layer, inputs):
        if too_much(inputs[0].shape[1]):
            raise torch.OutOfMemoryError("CUDA out of memory")

    engine.module.get_decoder().layers[1].register_forward_pre_hook(check)


def test_running_out_of_memory_shrinks_the_batch_and_changes_no_answer(tiny, pictures, caplog):
    spec, decoding = spec_of(tiny("qwen2_5_vl")), Decoding(temperature=1, max_new_tokens=8)
    prompts = [Prompt(f"{number} {text}", (image,)) for number in range(3) for text in TEXTS for image in pictures]
    requests = [Generate(prompt, decoding, seed=seed) for seed, prompt in enumerate(prompts)]
    short_of_memory(engine := load_engine(spec, 0), lambda tokens: tokens > 100)
    assert answers(engine, requests) == answers(load_engine(spec, 0), requests)
    assert engine.max_tokens < 512
    assert "Out of GPU memory" in caplog.text


def test_a_request_that_is_too_large_even_alone_fails_alone(tiny, pictures):
    engine = load_engine(spec_of(tiny("qwen2_5_vl")), 0)
    requests = [Generate(Prompt("No", images), GREEDY) for images in [(pictures[1],), (*pictures, *pictures), ()]]
    expected, capacity = answers(engine, requests[::2]), engine.tree.capacity
    short_of_memory(engine, lambda tokens: tokens > 100)
    first, large, last = answers(engine, requests)
    assert ([first, last], "even alone" in str(large)) == (expected, True)
    assert (engine.max_sequences, engine.tree.capacity) == (128, capacity)
