"""Collective operations among processes, on Gloo and NCCL. See docs/distributed.md."""

from rushlight._names import lazy_attributes
from rushlight.distributed._backends import *
from rushlight.distributed._coalesced import *
from rushlight.distributed._coalesced import _broadcast_coalesced as _broadcast_coalesced
from rushlight.distributed._collectives import *
from rushlight.distributed._gradient_exchange import GradBucket as GradBucket
from rushlight.distributed._messages import *
from rushlight.distributed._objects import *
from rushlight.distributed._process_group import ProcessGroup as ProcessGroup
from rushlight.distributed._store import *
from rushlight.distributed._tcp_store import TCPStore as TCPStore
from rushlight.distributed._types import *
from rushlight.distributed._work import Work as Work
from rushlight.distributed._world import *

__getattr__ = lazy_attributes(__name__)
