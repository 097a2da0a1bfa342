"""Make the real sets of vectors that vector_search.py measures on.

    python benchmarks/vector_sets.py OUT --photos FOLDER --wordnet /usr/share/wordnet

sentences  MiniLM's vectors of WordNet's definitions and examples (Debian's wordnet-base); cosine.
keypoints  A million SIFT descriptors of photographs; Euclidean. Queries are from other photographs.
patches    DINOv2's vectors of photographs' patches; cosine. Queries are the vectors of whole
           pictures, which are another distribution.

Each file has `rows`, `metric`, and two separate sets of held-out queries: `trial`, for choosing
settings, and `queries`, for reporting.
"""

import argparse
import re
from pathlib import Path

import numpy as np
from PIL import Image

N_QUERIES = 1000
SENTENCE_MODEL = "Xenova/all-MiniLM-L6-v2"
PICTURE_MODEL = "facebook/dinov2-small"


def sentences(wordnet):
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from transformers import AutoTokenizer

    texts = set()
    for file in wordnet.glob("data.*"):
        for gloss in re.findall(r"\| (.*)", file.read_text()):
            texts.update(part.strip(' "') for part in gloss.split(";"))
    tokenizer = AutoTokenizer.from_pretrained(SENTENCE_MODEL)
    by_length = {}
    for ids in tokenizer(sorted(texts - {""})).input_ids:
        by_length.setdefault(len(ids), []).append(ids)
    model = hf_hub_download(SENTENCE_MODEL, "onnx/model_quantized.onnx")
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options)
    vectors = []
    for group in by_length.values():
        for start in range(0, len(group), 64):
            ids = np.array(group[start : start + 64])
            feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            vectors.append(session.run(None, feed)[0].mean(axis=1))
    shuffled = np.random.default_rng(0).permutation(np.vstack(vectors))
    return shuffled[2 * N_QUERIES :], shuffled[: 2 * N_QUERIES], "cosine"


def keypoints(photos):
    import cv2

    sift = cv2.SIFT_create(nfeatures=1000)

    def describe(paths):
        found = [sift.detectAndCompute(np.array(Image.open(p).convert("L")), None) for p in paths]
        return np.vstack([vectors for _, vectors in found if vectors is not None])

    random = np.random.default_rng(0)
    held_out = random.permutation(describe(photos[:200]))
    return describe(photos[200:])[:1_000_000], held_out[: 2 * N_QUERIES], "euclidean"


def patches(photos):
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained(PICTURE_MODEL)

    def tokens(path, side):
        pixels = np.array(Image.open(path).convert("RGB").resize((side, side))) / 255
        pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        with torch.inference_mode():
            batch = torch.tensor(pixels.transpose(2, 0, 1)[None], dtype=torch.float32)
            return model(batch).last_hidden_state[0].numpy()

    queries = np.array([tokens(path, 98)[0] for path in photos[: 2 * N_QUERIES]])
    rows = np.vstack([tokens(path, 210)[1:] for path in photos[2 * N_QUERIES :][:900]])
    return rows, queries, "cosine"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--photos", type=Path, required=True, help="at least 2,900 JPEG files")
    parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"))
    parser.add_argument("--sets", nargs="+", default=["sentences", "keypoints", "patches"])
    arguments = parser.parse_args()
    photos = sorted(arguments.photos.rglob("*.jpg"))
    photos = [path for path in photos if not {"formats", "cifar10", "cifar100"} & set(path.parts)]
    np.random.default_rng(0).shuffle(photos)
    makers = {
        "sentences": lambda: sentences(arguments.wordnet),
        "keypoints": lambda: keypoints(photos),
        "patches": lambda: patches(photos),
    }
    arguments.out.mkdir(exist_ok=True)
    for name in arguments.sets:
        rows, held_out, metric = makers[name]()
        trial, queries = np.split(held_out, 2)
        np.savez(arguments.out / name, rows=rows, trial=trial, queries=queries, metric=metric)
        print(name, rows.shape, flush=True)


if __name__ == "__main__":
    main()
