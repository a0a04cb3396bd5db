"""`c2a export`: one ONNX file that takes an RGB image of any size and gives its mask."""

import json
import logging
import string
import warnings
from pathlib import Path

import onnx
import onnx.inliner
import torch
from torch import Tensor, nn

from c2a.data.scale import SAME_KIND, SMALLEST_FACTOR
from c2a.errors import UserError
from c2a.inference.outputs import draft_of
from c2a.inference.segmenter import Segmenter

OPSET = 18
NEVER = 2**31


class Tile(nn.Module):
    def __init__(self, segmenter: Segmenter) -> None:
        super().__init__()
        self.segmenter, self.network = segmenter, segmenter.network

    def forward(self, pixels: Tensor) -> Tensor:
        network, views = self.network, [pixels, pixels.flip(-1)][: len(self.segmenter.views)]
        maps = network.encoder(torch.cat(views)).half().float()  # as they are cached
        return self.segmenter.combine(
            pixels, network.logits(network.neck(maps), "target").softmax(1).split(1)
        )


def tile_graph(segmenter: Segmenter) -> onnx.GraphProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    free = torch.export.Dim.DYNAMIC
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            Tile(segmenter).cpu().eval(),
            (torch.zeros(1, 3, 333, 451),),
            dynamic_shapes=[{2: free, 3: free}],
            opset_version=OPSET,
            verbose=False,
        )
    assert program
    return onnx.compose.add_prefix_graph(program.model_proto.graph, "tile/")


def frame(segmenter: Segmenter) -> onnx.ModelProto:
    (low, high), tiling = segmenter.description.model.short_side, segmenter.mapper.tiling
    largest = segmenter.description.largest_side or NEVER
    text = string.Template(Path(__file__).with_suffix(".onnxtxt").read_text()).substitute(
        low=float(low),
        high=float(high),
        least=0.0 if low == high else SMALLEST_FACTOR,
        largest=float(largest),
        mosaic=SAME_KIND * largest,
        side=tiling.side,
        advance=tiling.side - tiling.overlap,
        uncut=tiling.longest_uncut,
        layers=len(segmenter.classes) + 1,
    )
    return onnx.inliner.inline_local_functions(onnx.parser.parse_model(text))


def export_onnx(model: Path, out: Path) -> None:
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise UserError(f"--out is {out}. Give a file's name that ends in .onnx.")
    segmenter = Segmenter(model, precision="float32")
    whole, tile = frame(segmenter), tile_graph(segmenter)
    body = next(node for node in whole.graph.node if node.op_type == "Loop").attribute[0].g
    at, call = next((at, node) for at, node in enumerate(body.node) if node.op_type == "Tile")
    into = onnx.helper.make_node("Identity", call.input, [tile.input[0].name])
    out_of = onnx.helper.make_node("Identity", [tile.output[0].name], call.output)
    nodes = [*body.node[:at], into, *tile.node, out_of, *body.node[at + 1 :]]
    body.ClearField("node")
    body.node.extend(nodes)
    body.initializer.extend(tile.initializer)
    for node in body.node:
        node.ClearField("metadata_props")  # stack traces, with this machine's paths
    del whole.opset_import[1:]
    names = {"classes": segmenter.classes, "colours": segmenter.colours}
    onnx.helper.set_model_props(
        whole, {key: json.dumps(each, ensure_ascii=False) for key, each in names.items()}
    )
    onnx.save(whole, draft_of(out))
    draft_of(out).replace(out)
