"""Messages between a loader and a worker.

Each message is an anonymous file in memory, whose descriptor crosses a socket. Such files are not
limited by the size of /dev/shm, vanish with their last user, and never make the sender wait for
the receiver. A file holds the tensors' bytes, followed by a pickle that points at them.
"""

import errno
import io
import mmap
import pickle
import socket
from typing import Any, BinaryIO

from rushlight import _C, Tensor
from rushlight._raw import pack, unpack, view_bytes

_ALIGNMENT = 64
_OFFSET_BYTES = 8


def send(connection: socket.socket, message: object) -> None:
    with open(_C._create_memory_file(), "wb") as file:
        pickled = io.BytesIO()
        _Packer(pickled, file).dump(message)
        offset = file.tell()
        file.write(pickled.getbuffer())
        file.flush()
        socket.send_fds(connection, [offset.to_bytes(_OFFSET_BYTES)], [file.fileno()])


def receive(connection: socket.socket) -> Any:
    """The next message. Raises EOFError if the other end has been closed."""
    try:
        offset, descriptors, _, _ = socket.recv_fds(connection, _OFFSET_BYTES, 1)
    except ConnectionResetError:
        raise EOFError from None
    if not offset:
        raise EOFError
    if not descriptors:
        raise OSError(errno.EMFILE, "cannot receive a batch: too many open files")
    with open(descriptors[0], "rb") as file:
        contents = memoryview(mmap.mmap(file.fileno(), 0))
        file.seek(int.from_bytes(offset))
        return _Unpacker(file, contents).load()


class _Packer(pickle.Pickler):
    def __init__(self, pickled: BinaryIO, payload: BinaryIO) -> None:
        super().__init__(pickled, pickle.HIGHEST_PROTOCOL)
        self._payload = payload

    def persistent_id(self, value: Any) -> Any:
        if type(value) is not Tensor or value.requires_grad:
            return None
        dense, layout = pack(value)
        self._payload.write(bytes(-self._payload.tell() % _ALIGNMENT))
        return self._payload.tell(), self._payload.write(view_bytes(dense)), layout


class _Unpacker(pickle.Unpickler):
    def __init__(self, pickled: BinaryIO, payload: memoryview) -> None:
        super().__init__(pickled)
        self._payload = payload

    def persistent_load(self, reference: Any) -> Tensor:
        begin, size, layout = reference
        return unpack(self._payload[begin : begin + size], layout)
