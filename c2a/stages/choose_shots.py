"""`choose_shots`: the shots of a run with `pick: suggest`."""

from pathlib import Path

from c2a.data.packs import Pack, write_pack
from c2a.inference.suggest import choose
from c2a.stages.specs import ChooseConfig, ChooseInputs, Runtime


def run(config: ChooseConfig, inputs: ChooseInputs, runtime: Runtime, out: Path) -> None:
    maps = Pack(inputs.maps)
    chosen = choose(maps.__getitem__, maps.names, config.candidates, config.count, config.seed)
    write_pack(out, [], lambda: {"images": chosen})
