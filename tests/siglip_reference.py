"""What transformers' SigLIP makes of some pictures and texts, so that tests need no PyTorch.

To compute the outputs again, install torch, transformers, sentencepiece and pillow, and run this
file. Those that are committed came from torch 2.13.0 and transformers 5.27.1. It uses nothing of
kinhash.
"""

from pathlib import Path

import numpy as np
from dinov2_reference import pictures

OUTPUTS = Path(__file__).with_name("descriptors") / "siglip_reference.npz"
REPOSITORY = "google/siglip-base-patch16-224"
PICTURES = pictures(300, 450)[2:]
TEXTS = [
    "dog",
    "  Coloured discs,\ton a GRADIENT!",
    "A close-up of the café's 2 red chairs </s>",
    "one more word " * 21,  # the longest that fits
]


def main():
    import torch
    import transformers

    processor = transformers.SiglipImageProcessorPil.from_pretrained(REPOSITORY)
    tokenizer = transformers.AutoTokenizer.from_pretrained(REPOSITORY, split_special_tokens=True)
    model = transformers.AutoModel.from_pretrained(REPOSITORY).eval()
    tower = model.vision_model

    def at_176_with_nearest_positions():
        size = {"height": 176, "width": 176}
        pixels = processor(PICTURES, size=size, return_tensors="pt").pixel_values
        patches = tower.embeddings.patch_embedding(pixels).flatten(2).transpose(1, 2)
        kept = [0, 1, 3, 4, 5, 7, 8, 9, 10, 12, 13]
        positions = tower.embeddings.position_embedding.weight.view(14, 14, -1)[kept][:, kept]
        tokens = tower.encoder(patches + positions.flatten(0, 1)).last_hidden_state
        return tower.head(tower.post_layernorm(tokens))

    with torch.inference_mode():
        tokens = tokenizer(TEXTS, padding="max_length", return_tensors="pt").input_ids
        np.savez(
            OUTPUTS,
            pictures=tower(**processor(PICTURES, return_tensors="pt")).pooler_output,
            reduced=at_176_with_nearest_positions(),
            texts=model.text_model(tokens).pooler_output,
        )


if __name__ == "__main__":
    main()
