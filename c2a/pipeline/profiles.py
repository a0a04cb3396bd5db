"""What Snakemake drops of a profile that `--profile` names."""

import os
import sys
from typing import Any


def restore_profile(workflow: Any) -> None:
    """`--config` replaces the profile's whole `config`, and the project's default profile its `cores`."""
    if "SNAKEMAKE_PROFILE" not in os.environ and not any(each.startswith("--prof") for each in sys.argv):
        return
    from snakemake.cli import get_argument_parser, parse_config

    given, _ = get_argument_parser().parse_known_args(sys.argv[1:])
    if not given.profile or given.profile == ["none"]:
        return
    own, _ = get_argument_parser(profiles=given.profile).parse_known_args([])
    for key, value in parse_config(own.config).items():
        workflow.config.setdefault(key, value)
    if own.cores and not given.cores:
        workflow.resource_settings.cores = workflow.global_resources["_cores"] = own.cores
