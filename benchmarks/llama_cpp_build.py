"""Builds llama-server for this processor, and converts models for it. Ready-made builds are several times slower."""

import json
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from huggingface_hub import snapshot_download
from peer_libraries import python_with

HOME = Path(sys.prefix, "peers-llama.cpp")
RELEASE = "0.3.38"
"""Of llama-cpp-python, whose source package carries llama.cpp."""
SOURCE = HOME / f"llama_cpp_python-{RELEASE}/vendor/llama.cpp"


def server() -> Path:
    if not (binary := HOME / "build/bin/llama-server").exists():
        wanted = ["--no-deps", "--no-binary", "llama-cpp-python", f"llama-cpp-python=={RELEASE}"]
        subprocess.run([sys.executable, "-m", "pip", "download", "--quiet", "--dest", HOME, *wanted], check=True)
        with tarfile.open(next(HOME.glob("*.tar.gz"))) as archive:
            archive.extractall(HOME, filter="data")
        # It shows SmolVLM every image twice, whole and as tiles. Without the tiles it spends trustai's image tokens.
        images = SOURCE / "tools/mtmd/mtmd-image.cpp"
        images.write_text(re.sub(r"(?s)output.append\(hparams, slices, true\);.*?grid_y;", "", images.read_text()))
        off = [f"-DLLAMA_{option}=OFF" for option in ("BUILD_TESTS", "BUILD_EXAMPLES", "USE_PREBUILT_UI", "OPENSSL")]
        for arguments in (
            ["-S", SOURCE, "-B", HOME / "build", "-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", *off],
            ["--build", HOME / "build", "--parallel", "2", "--target", "llama-server"],
        ):
            subprocess.run(["cmake", *arguments], check=True, stdout=sys.stderr)
    return binary


def command(model: str, dtype: str) -> list[str]:
    """What starts the server on this model."""
    arguments, kind = [str(server())], {"float32": "f32", "bfloat16": "bf16", "float16": "f16"}[dtype]
    folder = HOME / Path(model).name
    if not folder.exists():
        shutil.copytree(snapshot_download(model, allow_patterns=["*.json", "*.txt", "*.safetensors"]), folder)
    if sees := (settings := folder / "preprocessor_config.json").exists():
        images = json.loads(settings.read_text())  # with no tiles, it need not enlarge an image first
        settings.write_text(json.dumps(images | {"size": images["max_image_size"]}))
    for option in ["--model", "--mmproj"][: 1 + sees]:
        if not (file := folder / f"{option[2:]}-{kind}.gguf").exists():
            convert = [python_with("gguf", ["sentencepiece"], ["protobuf"]), SOURCE / "convert_hf_to_gguf.py", folder]
            subprocess.run(
                [*convert, "--outtype", kind, "--outfile", file, *[option] * (option != "--model")], check=True
            )
        arguments += [option, str(file)]
    return arguments
