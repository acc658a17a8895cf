"""The CPU, under the names that `rushlight.cuda` has for the GPU."""

from rushlight.cpu import amp as amp
