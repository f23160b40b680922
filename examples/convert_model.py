"""Downloads a small model from Hugging Face and converts it for llama.cpp or whisper.cpp, without PyTorch.

usage: convert_model.py llama|whisper REPOSITORY OUTPUT

`llama` takes a SmolLM2 model to GGUF, and `whisper` an OpenAI Whisper model to whisper.cpp's ggml format.
Matrices are stored as 16-bit floats. Exits with 69 if the download fails.
"""

import json
import os
import struct
import sys

import gguf
import numpy as np
from huggingface_hub import hf_hub_download


class Repository:
    def __init__(self, name):
        self.name = name

    def fetch(self, file):
        try:
            return hf_hub_download(self.name, file)
        except Exception as error:  # The client raises unrelated types for a refusal and for no network.
            print(f"cannot download {file} of {self.name}: {error}", file=sys.stderr)
            sys.exit(os.EX_UNAVAILABLE)

    def json(self, file):
        with open(self.fetch(file), encoding="utf-8") as text:
            return json.load(text)

    def weights(self):
        """Yields each tensor of the safetensors file as 32-bit floats. NumPy itself has no bfloat16."""
        with open(self.fetch("model.safetensors"), "rb") as file:
            index = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            index.pop("__metadata__", None)
            start = file.tell()
            for name, entry in index.items():
                begin, end = entry["data_offsets"]
                file.seek(start + begin)
                stored = np.frombuffer(file.read(end - begin), {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}[entry["dtype"]])
                if entry["dtype"] == "BF16":
                    stored = np.left_shift(stored.astype(np.uint32), 16).view(np.float32)
                yield name, stored.astype(np.float32).reshape(entry["shape"])


def in_id_order(vocabulary):
    return [token for token, _ in sorted(vocabulary.items(), key=lambda pair: pair[1])]


def interleave_rotary_halves(matrix, heads):
    """Transformers rotates the two halves of a head against each other; llama.cpp rotates neighbouring rows."""
    rows = np.arange(len(matrix)).reshape(heads, 2, -1).transpose(0, 2, 1).ravel()
    return matrix[rows]


def convert_llama(repository, output):
    config, tokenizer = repository.json("config.json"), repository.json("tokenizer.json")
    writer = gguf.GGUFWriter(output, "llama")
    for add, key in [
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
        (writer.add_vocab_size, "vocab_size"),
        (writer.add_bos_token_id, "bos_token_id"),
        (writer.add_eos_token_id, "eos_token_id"),
    ]:
        add(config[key])
    writer.add_name(repository.name.split("/")[-1])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])

    tokens = in_id_order(tokenizer["model"]["vocab"])
    kinds = [gguf.TokenType.NORMAL] * len(tokens)
    for added in tokenizer["added_tokens"]:
        kinds[added["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) if isinstance(pair, list) else pair for pair in tokenizer["model"]["merges"]])
    writer.add_add_bos_token(False)
    writer.add_chat_template(repository.json("tokenizer_config.json")["chat_template"])

    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in repository.weights():
        if heads := rotated.get(name.split(".")[-2]):
            tensor = interleave_rotary_halves(tensor, heads)
        stored = tensor.astype(np.float16 if tensor.ndim > 1 else np.float32)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


# whisper.cpp keeps the names of OpenAI's own implementation.
WHISPER_PARTS = {
    "layers": "blocks",
    "self_attn": "attn",
    "self_attn_layer_norm": "attn_ln",
    "encoder_attn": "cross_attn",
    "encoder_attn_layer_norm": "cross_attn_ln",
    "final_layer_norm": "mlp_ln",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "embed_tokens": "token_embedding",
}


def whisper_name(name):
    _, side, *parts = name.split(".")
    if parts[0] == "embed_positions":
        return f"{side}.positional_embedding"
    renames = WHISPER_PARTS | {"layer_norm": "ln_post" if side == "encoder" else "ln"}
    return ".".join([side, *(renames.get(part, part) for part in parts)])


def token_bytes(token):
    """Undoes GPT-2's spelling of bytes, which moves the unprintable ones to U+0100 and up."""
    moved = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
    return bytes(code if code < 0x100 else moved[code - 0x100] for code in map(ord, token))


def convert_whisper(repository, output):
    config = repository.json("config.json")
    with open(output, "wb") as file:

        def integers(*values):
            file.write(struct.pack(f"<{len(values)}i", *values))

        file.write(b"lmgg")
        integers(config["vocab_size"])
        for side, positions in [("encoder", "max_source_positions"), ("decoder", "max_target_positions")]:
            integers(config[positions], config["d_model"], config[f"{side}_attention_heads"], config[f"{side}_layers"])
        integers(config["num_mel_bins"], 1)

        filters = np.array(repository.json("preprocessor_config.json")["mel_filters"], dtype="<f4")
        integers(*filters.shape)
        file.write(filters.tobytes())

        tokens = [token_bytes(token) for token in in_id_order(repository.json("vocab.json"))]
        integers(len(tokens))
        for token in tokens:
            integers(len(token))
            file.write(token)

        for name, tensor in repository.weights():
            # The output projection is the token embedding again.
            if not name.startswith("model."):
                continue
            name = whisper_name(name)
            half = tensor.ndim > 1 and not name.endswith("positional_embedding")
            if ".conv" in name and name.endswith(".bias"):
                tensor = tensor[:, np.newaxis]
            integers(tensor.ndim, len(name), half, *reversed(tensor.shape))
            file.write(name.encode() + tensor.astype("<f2" if half else "<f4").tobytes())


if __name__ == "__main__":
    converters = {"llama": convert_llama, "whisper": convert_whisper}
    if len(sys.argv) != 4 or sys.argv[1] not in converters:
        sys.exit(__doc__)
    converters[sys.argv[1]](Repository(sys.argv[2]), sys.argv[3])
