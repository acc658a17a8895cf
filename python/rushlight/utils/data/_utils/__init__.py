"""Where PyTorch keeps its collation, and so where many programs import it from."""

from rushlight.utils.data._utils import collate as collate
