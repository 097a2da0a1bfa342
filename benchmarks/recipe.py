"""The usual recipe: Pillow, and transformers' DINOv2-small in float32 at 224 pixels.

Saves the features and prints the seconds, without those spent importing and loading the model.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from photos import pictures_in
from PIL import Image
from transformers import AutoModel, BitImageProcessorPil
from transformers.utils import logging


def main(folder, out, batch_size):
    logging.disable_progress_bar()
    processor = BitImageProcessorPil.from_pretrained("facebook/dinov2-small")
    model = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    start = time.perf_counter()
    paths = pictures_in(folder)
    features = []
    for first in range(0, len(paths), batch_size):
        batch = [Image.open(folder / p).convert("RGB") for p in paths[first : first + batch_size]]
        with torch.inference_mode():
            features.append(model(**processor(batch, return_tensors="pt")).pooler_output.numpy())
    np.save(out, np.vstack(features))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
