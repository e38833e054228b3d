"""CLIP, OWL, SAM 2 and SigLIP with random weights, as the hub stores them, and transformers' answers."""

import json
import string
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
import transformers
from PIL import Image

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

MODELS = {"clip": "CLIPModel", "owlvit": "OwlViTForObjectDetection", "owlv2": "Owlv2ForObjectDetection"}
PREFIXES = {"clip": "CLIP", "owlvit": "OwlViT", "owlv2": "Owlv2"}
MERGES = ["p h", "ph o", "t o</w>", "pho to</w>", "o f</w>", "a i", "c h", "ch ai", "chai r</w>", "l e</w>"]
SMALL_TEXT = {"hidden_size": 32, "intermediate_size": 72, "num_hidden_layers": 2, "num_attention_heads": 2}
SMALL_VISION = {"hidden_size": 48, "intermediate_size": 80, "num_hidden_layers": 3, "num_attention_heads": 3}
SMALL_VISION |= {"image_size": 48, "patch_size": 8}
SAM_SIDE = 512


def save_tokenizer(folder: Path) -> int:
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    symbols = [chr(code) for code in [*printable, *range(256, 512 - len(printable))]]
    symbols += [symbol + "</w>" for symbol in symbols] + [merge.replace(" ", "") for merge in MERGES]
    symbols += ["<|startoftext|>", "<|endoftext|>"]
    (folder / "vocab.json").write_text(json.dumps({symbol: i for i, symbol in enumerate(symbols)}))
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *MERGES, ""]))
    return len(symbols)


def randomise(model: Any) -> None:
    """Every weight is drawn afresh: the library's own start leaves biases at zero and scores saturated."""
    for name, values in model.named_parameters():
        if values.ndim > 1:
            values.data.normal_(0, 0.3 if "_embedding" in name else values[0].numel() ** -0.5)
        elif values.ndim == 1:
            values.data.normal_(1 if name.endswith("weight") else 0, 0.2)


def save_random(folder: Path, family: str, full_size: bool = False, seed: int = 0, **vision: Any) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    size = save_tokenizer(folder)
    text = {"vocab_size": size, "bos_token_id": size - 2, "eos_token_id": size - 1, "pad_token_id": 0}
    text |= {"max_position_embeddings": 32} | ({} if full_size else SMALL_TEXT)
    config = getattr(transformers, PREFIXES[family] + "Config")(
        text_config=text,
        vision_config=({} if full_size else SMALL_VISION) | vision,
        projection_dim=512 if full_size else SMALL_TEXT["hidden_size"],
    )
    torch.manual_seed(seed)
    model = getattr(transformers, MODELS[family])(config)
    randomise(model)
    if family != "clip":
        model.box_head.dense2.bias.data[2:] += 1  # boxes larger than a patch
    model.save_pretrained(folder)
    return folder


def save_random_siglip(folder: Path, **sizes: int) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    pieces = ["\u2581", "\u2581a", "\u2581photo", "\u2581of", "er", *string.ascii_lowercase]
    vocab = [(name, 0.0) for name in ["<pad>", "</s>", "<unk>", *(f"<0x{i:02X}>" for i in range(256))]]
    vocab += [(piece, -3 - i / 10) for i, piece in enumerate(pieces)]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram(vocab, 2, byte_fallback=True))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    tokenizer.save(str(folder / "tokenizer.json"))
    vision = SMALL_VISION | sizes
    text = {key: value for key, value in vision.items() if key not in ["image_size", "patch_size"]}
    text |= {"vocab_size": len(vocab), "max_position_embeddings": 32, "num_hidden_layers": 1}
    torch.manual_seed(0)
    model = transformers.SiglipModel(transformers.SiglipConfig(text_config=text, vision_config=vision))
    randomise(model)
    model.logit_scale.data.fill_(4)
    model.save_pretrained(folder)
    return folder


class Reference:
    def __init__(self, folder: Path) -> None:
        self.family = json.loads((folder / "config.json").read_text())["model_type"]
        model = getattr(transformers, MODELS[self.family])
        self.model = model.from_pretrained(folder, dtype=torch.float32).eval().requires_grad_(False)
        self.tokenizer = transformers.CLIPTokenizer.from_pretrained(folder)
        side = self.model.config.vision_config.image_size
        square = {"height": side, "width": side}
        sizes = (
            {"size": {"shortest_edge": side}, "crop_size": square}
            if self.family == "clip"
            else {"size": square}
        )
        self.processor = getattr(transformers, PREFIXES[self.family] + "ImageProcessorPil")(**sizes)

    def tokens(self, names: list[str]) -> Any:
        return self.tokenizer([f"a photo of a {name}" for name in names], padding=True, return_tensors="pt")

    def pixels(self, images: list[Image.Image]) -> Any:
        return self.processor(images, return_tensors="pt").pixel_values

    def text_vectors(self, names: list[str]) -> Any:
        towers = getattr(self.model, self.family, self.model)
        return torch.nn.functional.normalize(
            towers.get_text_features(**self.tokens(names)).pooler_output
        ).numpy()

    def detect(self, image: Image.Image, names: list[str]) -> tuple[Any, Any]:
        """Each patch's box in pixels, unclipped, and its scores."""
        out = self.model(**self.tokens(names), pixel_values=self.pixels([image]))
        centre, size = out.pred_boxes[0].split(2, dim=1)
        scale = torch.tensor([max(image.size)] * 4 if self.family == "owlv2" else image.size * 2)
        boxes = torch.cat([centre - size / 2, centre + size / 2], 1) * scale
        return boxes.numpy(), out.logits[0].sigmoid().numpy()

    def classify(self, image: Image.Image, names: list[str]) -> Any:
        out = self.model(**self.tokens(names), pixel_values=self.pixels([image]))
        return out.logits_per_image[0].softmax(0).numpy()


def sam_config(backbone: dict[str, Any]) -> Any:
    """SAM 2 for images of SAM_SIDE pixels."""
    widths = backbone["embed_dim_per_stage"]
    return transformers.Sam2Config(
        vision_config={
            "backbone_config": backbone | {"model_type": "sam2_hiera_det_model", "hidden_size": widths[0]},
            "backbone_channel_list": widths[::-1],
            "backbone_feature_sizes": [[SAM_SIDE // stride] * 2 for stride in (4, 8, 16)],
        },
        prompt_encoder_config={"image_size": SAM_SIDE},
    )


def save_random_sam(folder: Path) -> Path:
    """A narrow backbone with each kind of block: windows with and without padding, pooling, and global."""
    backbone = {
        "embed_dim_per_stage": [8, 16, 24, 32],
        "blocks_per_stage": [1, 1, 3, 2],
        "num_attention_heads_per_stage": [1, 2, 3, 2],
        "global_attention_blocks": [4],
    }
    torch.manual_seed(0)
    model = transformers.Sam2Model(sam_config(backbone))
    for name, values in model.state_dict().items():
        if "embed" in name or "token" in name.split(".")[1]:
            values.normal_(0, 0.1 if "projection" in name else 0.5)
        elif values.ndim > 1:
            values.normal_(0, values[0].numel() ** -0.5)
        else:
            values.normal_(1 if name.endswith("weight") else 0, 0.2)
    codes = model.prompt_encoder.shared_embedding.positional_embedding
    codes.data.copy_(model.shared_image_embedding.positional_embedding)
    model.save_pretrained(folder)
    return folder


@torch.no_grad()
def sam_masks(folder: Path, image: Image.Image, boxes: Any) -> tuple[Any, Any]:
    """The mask and the predicted IoU for each of the boxes, which are in pixels."""
    config = sam_config(json.loads((folder / "config.json").read_text())["vision_config"]["backbone_config"])
    model = transformers.Sam2Model.from_pretrained(folder, config=config).eval()
    pixels = torch.tensor(np.array(image.resize((SAM_SIDE, SAM_SIDE), Image.Resampling.BILINEAR))) / 255
    pixels = (pixels - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    corners = torch.tensor(boxes).float() * SAM_SIDE / torch.tensor(image.size * 2)
    out = model(pixels.permute(2, 0, 1)[None], input_boxes=corners[None], multimask_output=False)
    logits = torch.nn.functional.interpolate(out.pred_masks[0], image.size[::-1], mode="bilinear")
    return (logits[:, 0] > 0).numpy(), out.iou_scores.flatten().numpy()
