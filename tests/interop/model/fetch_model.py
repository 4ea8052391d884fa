"""Usage: fetch_model.py FOLDER [NAME]. Prints the path of a small chat model's GGUF in FOLDER.

Without NAME it takes a model that is already there, else the first that downloads.
"""

import shutil
import sys
from pathlib import Path

import llama_to_gguf
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError


def published_gguf(repository, file):
    return lambda output: shutil.copyfile(hf_hub_download(repository, file), output)


def converted(repository):
    def fetch(output):
        files = [hf_hub_download(repository, name) for name in llama_to_gguf.SOURCE_FILES]
        llama_to_gguf.convert(Path(files[0]).parent, output)

    return fetch


# Those trained to call tools come first.
MODELS = {
    "Qwen2.5-0.5B-Instruct": published_gguf(
        "Qwen/Qwen2.5-0.5B-Instruct-GGUF", "qwen2.5-0.5b-instruct-q8_0.gguf"
    ),
    "Qwen3-0.6B": published_gguf("Qwen/Qwen3-0.6B-GGUF", "Qwen3-0.6B-Q8_0.gguf"),
    "SmolLM2-135M-Instruct": converted("HuggingFaceTB/SmolLM2-135M-Instruct"),
}


def find_model(folder, names):
    paths = {name: folder / f"{name}.gguf" for name in names}
    for path in paths.values():
        if path.exists():
            return path
    folder.mkdir(parents=True, exist_ok=True)
    for name, path in paths.items():
        partial = path.with_suffix(".partial")
        try:
            MODELS[name](partial)
        except (EntryNotFoundError, HfHubHTTPError) as error:
            reason = " ".join(str(error.__cause__ or error).split())
            print(f"{name} did not download: {reason}", file=sys.stderr)
        else:
            return partial.rename(path)
    sys.exit("No model could be downloaded from Hugging Face. Check the network and try again.")


if __name__ == "__main__":
    wanted = sys.argv[2:] or list(MODELS)
    if not set(wanted) <= set(MODELS):
        sys.exit(f"Unknown model {wanted[0]}. Choose one of: {', '.join(MODELS)}")
    print(find_model(Path(sys.argv[1]), wanted))
