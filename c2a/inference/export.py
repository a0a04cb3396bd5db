"""`c2a export`: one ONNX file that takes an RGB image of any size and gives its mask and probabilities."""

import json
import logging
import string
import warnings
from pathlib import Path
from typing import Any

import onnx
import onnx.inliner
import torch
from torch import Tensor, nn

from c2a.config.sections import Precision
from c2a.data.detail_crops import STRIDE
from c2a.data.scale import SAME_KIND, SMALLEST_FACTOR
from c2a.errors import UserError
from c2a.inference.detail import TILE_HEIGHT
from c2a.inference.outputs import unfinished
from c2a.inference.segmenter import Segmenter
from c2a.models.detail import GUIDE_FEATURES, HALO
from c2a.models.file import read_description
from c2a.models.int8 import quantise

OPSET = 18
NEVER = 2**31


class Tile(nn.Module):
    def __init__(self, segmenter: Segmenter) -> None:
        super().__init__()
        self.segmenter, self.network = segmenter, segmenter.network

    def forward(self, pixels: Tensor) -> Tensor:
        network, views = self.network, [pixels, pixels.flip(-1)][: len(self.segmenter.views)]
        maps = network.encoder(torch.cat(views)).half().float()  # as they are cached
        return self.segmenter.coarse(pixels, maps.split(1))


class Detail(Tile):
    def forward(self, pixels: Tensor, guide: Tensor, grid: Tensor) -> Tensor:  # type: ignore[override]
        return self.segmenter.detail_tile(pixels, guide, grid)


def splice(
    whole: onnx.ModelProto, module: nn.Module, examples: tuple[Tensor, ...], shapes: list[Any]
) -> None:
    """Exports the module, and puts it in place of the call of its class's name in one of the loops."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module.cpu().eval(), examples, dynamic_shapes=shapes, opset_version=OPSET, verbose=False
        )
    assert program
    name = type(module).__name__
    part = onnx.compose.add_prefix_graph(program.model_proto.graph, f"{name}/")
    bodies = [node.attribute[0].g for node in whole.graph.node if node.op_type == "Loop"]
    body, at, call = next(
        (body, at, node) for body in bodies for at, node in enumerate(body.node) if node.op_type == name
    )
    into = [
        onnx.helper.make_node("Identity", [given], [taken.name])
        for given, taken in zip(call.input, part.input, strict=True)
    ]
    out_of = onnx.helper.make_node("Identity", [part.output[0].name], call.output)
    nodes = [*body.node[:at], *into, *part.node, out_of, *body.node[at + 1 :]]
    body.ClearField("node")
    body.node.extend(nodes)
    body.initializer.extend(part.initializer)
    for node in body.node:
        node.ClearField("metadata_props")  # stack traces, with this machine's paths


def template(name: str, **values: object) -> str:
    return string.Template(Path(__file__).with_name(f"{name}.onnxtxt").read_text()).substitute(values)


def detail_text(segmenter: Segmenter) -> str:
    description = segmenter.description
    if not description.detail_scale:
        return "finest = Identity(blend)"
    shrunk_side = NEVER if description.predict.keep_scale else description.labelled_side or NEVER
    return template(
        "export_detail",
        scale=description.detail_scale,
        shrunk_side=float(shrunk_side),
        shrunk_from=SAME_KIND * shrunk_side,
        stride=STRIDE,
        halo=HALO,
        strip=TILE_HEIGHT,
    )


def frame(segmenter: Segmenter) -> onnx.ModelProto:
    description, tiling, grid = segmenter.description, segmenter.mapper.tiling, segmenter.grid
    (low, high), (black, white) = description.model.short_side, description.range or (0, 255)
    largest = description.largest_side or NEVER
    text = template(
        "export",
        type="float" if description.range else "uint8",
        depth="bands" if description.range or description.bands else 3,
        bands=", ".join(str(band - 1) for band in description.bands or (1, 2, 3)),
        black=float(black),
        gain=255 / (white - black),
        classes=len(segmenter.classes),
        low=float(low),
        high=float(high),
        least=0.0 if low == high else SMALLEST_FACTOR,
        largest=float(largest),
        mosaic=SAME_KIND * largest,
        side=tiling.side,
        advance=tiling.side - tiling.overlap,
        uncut=tiling.longest_uncut,
        layers=len(segmenter.classes) + 1 + GUIDE_FEATURES * bool(description.detail_scale),
        shrink=grid.unit // grid.points,
        detail=detail_text(segmenter),
        **grid._asdict(),
    )
    return onnx.inliner.inline_local_functions(onnx.parser.parse_model(text))


def export_onnx(model: Path, out: Path, precision: Precision | None = None) -> None:
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise UserError(f"--out is {out}. Give a file's name that ends in .onnx.")
    segmenter, free = Segmenter.load(model, "float32"), torch.export.Dim.DYNAMIC
    segmenter.network.cpu()
    if segmenter.mapper.suits_int8 and (precision or read_description(model).precision) == "auto":
        quantise(segmenter.network.encoder)
    whole = frame(segmenter)
    splice(whole, Tile(segmenter), (torch.zeros(1, 3, 333, 451),), [{2: free, 3: free}])
    if segmenter.network.detail:
        rows, columns = torch.export.Dim("rows"), torch.export.Dim("columns")
        guide = torch.zeros(1, len(segmenter.classes) + GUIDE_FEATURES, 11, 13)
        examples = torch.zeros(1, 3, STRIDE * 17, STRIDE * 19), guide, torch.zeros(1, 17, 19, 2)
        shapes = [{2: STRIDE * rows, 3: STRIDE * columns}, {2: free, 3: free}, {1: rows, 2: columns}]
        splice(whole, Detail(segmenter), examples, shapes)
    del whole.opset_import[1:]
    names = {"classes": segmenter.classes, "colours": segmenter.colours}
    onnx.helper.set_model_props(
        whole, {key: json.dumps(each, ensure_ascii=False) for key, each in names.items()}
    )
    onnx.save(whole, unfinished(out))
    unfinished(out).replace(out)
