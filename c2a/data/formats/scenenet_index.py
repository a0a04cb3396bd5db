"""The fields of SceneNet's protobuf files that lead from an instance to its WordNet id."""

from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory, text_format

from c2a.errors import UserError

BACKGROUND = 1
SCHEMA = """
name: "scenenet.proto"
message_type {
  name: "Root"
  field { name: "trajectories" number: 1 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: "Trajectory" }
}
message_type {
  name: "Trajectory"
  field { name: "instances" number: 2 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: "Instance" }
  field { name: "render_path" number: 4 label: LABEL_OPTIONAL type: TYPE_STRING }
}
message_type {
  name: "Instance"
  field { name: "id" number: 1 label: LABEL_OPTIONAL type: TYPE_INT32 }
  field { name: "wordnet_id" number: 2 label: LABEL_OPTIONAL type: TYPE_STRING }
  field { name: "type" number: 4 label: LABEL_OPTIONAL type: TYPE_INT32 }
}
"""


@cache
def root_message() -> Any:
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(SCHEMA, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Root"))


def read_index(path: Path) -> dict[str, dict[int, str]]:
    """By render path, the WordNet id of each instance, without its leading zeros."""
    try:
        root = root_message().FromString(path.read_bytes())
    except message.DecodeError:
        raise UserError(f"{path} is cut short or is not SceneNet's protobuf. Download it again.") from None
    return {
        each.render_path: {
            one.id: one.wordnet_id.lstrip("0") for one in each.instances if one.type != BACKGROUND
        }
        for each in root.trajectories
    }
