"""`frame.py SIZE PATH` writes a gRPC frame of a Blob with that many bytes."""

import sys
from pathlib import Path

from google.protobuf.wrappers_pb2 import BytesValue  # the same on the wire as a Blob

message = BytesValue(value=b"\7" * int(sys.argv[1])).SerializeToString()
Path(sys.argv[2]).write_bytes(b"\0" + len(message).to_bytes(4) + message)
