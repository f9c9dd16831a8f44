"""As `sitecustomize`, this hides each node's kernel locks from the others, as BeeGFS does by default."""

import fcntl
import os
import struct
import zlib

_fcntl = fcntl.fcntl


def _on_this_node(file, command, argument=0):
    if command in (fcntl.F_OFD_SETLK, fcntl.F_OFD_GETLK):
        own_byte = zlib.crc32(os.environ.get("SLURMD_NODENAME", "").encode())
        argument = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, own_byte, 1, 0)
    return _fcntl(file, command, argument)


fcntl.fcntl = _on_this_node
