"""Logs that TensorBoard shows. Writing them needs no other package."""

from rushlight.utils.tensorboard.writer import SummaryWriter as SummaryWriter
