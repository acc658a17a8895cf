"""The writer of scalars, histograms, images, text and graphs.

The numbers in the messages are those of the fields in TensorBoard's event.proto and summary.proto.
"""

import importlib
import io
import itertools
import os
import socket
import time
from collections.abc import Mapping
from typing import Any, BinaryIO, Self

import numpy
from PIL import Image

import rushlight
from rushlight._files import FilePath
from rushlight._names import lacking
from rushlight.utils.tensorboard._graph import describe_graph
from rushlight.utils.tensorboard._records import field, float32_field, record
from rushlight.vision.utils import make_grid

_SESSION_START, _STRING_DTYPE = 1, 7
_file_numbers = itertools.count()


def _as_array(value: Any) -> Any:
    if isinstance(value, rushlight.Tensor):
        value = value.detach().cpu()
        return (value.float() if value.dtype == rushlight.bfloat16 else value.clone()).numpy()
    return numpy.asarray(value)


def _growing_edges() -> Any:
    """Each a tenth further from zero than the last, from 1e-12 to 1e20 on both sides."""
    positive = 1e-12 * 1.1 ** numpy.arange(774)
    return numpy.concatenate([-positive[::-1], [0], positive])


class SummaryWriter:
    """Appends to a new event file in `log_dir`, by default runs/<time>_<host><comment>.

    Each event reaches the file at once, which is within any `max_queue` and `flush_secs`. With
    `purge_step`, TensorBoard hides what earlier files have from that step on.
    """

    def __init__(
        self,
        log_dir: FilePath | None = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
    ) -> None:
        default = f"{time.strftime('%b%d_%H-%M-%S')}_{socket.gethostname()}{comment}"
        self.log_dir = os.fspath(log_dir or os.path.join("runs", default))
        self.filename_suffix = filename_suffix
        self._root = os.path.abspath(self.log_dir)
        self._paths: dict[str, str] = {}
        self._event(b"" if purge_step is None else field(7, field(1, _SESSION_START)), purge_step)

    def get_logdir(self) -> str:
        return self.log_dir

    def _open(self, run: str) -> BinaryIO:
        if run not in self._paths:
            os.makedirs(folder := os.path.join(self._root, run), exist_ok=True)
            parts = int(time.time()), socket.gethostname(), os.getpid(), next(_file_numbers)
            name = f"events.out.tfevents.{'.'.join(map(str, parts))}{self.filename_suffix}"
            self._paths[run] = os.path.join(folder, name)
            self._event(field(3, "brain.Event:2"), run=run)
        return open(self._paths[run], "ab")

    def _event(
        self, what: bytes, step: int | None = None, walltime: float | None = None, run: str = ""
    ) -> None:
        moment = field(1, time.time() if walltime is None else float(walltime))
        with self._open(run) as file:
            if what:
                file.write(record(moment + field(2, int(step or 0)) + what))

    def _summary(
        self, tag: str, value: bytes, step: int | None, walltime: float | None, run: str = ""
    ) -> None:
        self._event(field(5, field(1, field(1, str(tag)) + value)), step, walltime, run)

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        """A point of the curve `tag`."""
        self._summary(tag, _scalar(scalar_value), global_step, walltime)

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[str, Any],
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        """A point of each of several curves in one chart. Each is a run, in a folder of its own."""
        for tag, value in tag_scalar_dict.items():
            run = f"{main_tag.replace('/', '_')}_{tag}".replace("/..", "_..")  # Within `log_dir`.
            self._summary(main_tag, _scalar(value), global_step, walltime, run)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: int | None = None,
        bins: Any = "tensorflow",
        walltime: float | None = None,
    ) -> None:
        """`bins` is as in `numpy.histogram`, or "tensorflow" for bins that grow with the values."""
        data = _as_array(values).astype(float).ravel()
        is_default = isinstance(bins, str) and bins == "tensorflow"
        counts, edges = numpy.histogram(data, _growing_edges() if is_default else bins)
        if not (filled := counts.nonzero()[0]).size:
            raise ValueError(f"add_histogram: {tag!r} has no finite values")
        first, end = filled[0], filled[-1] + 1  # An empty bin in front gives the lowest edge.
        totals = data.min(), data.max(), data.size, data.sum(), data.dot(data)
        message = b"".join(field(number, float(total)) for number, total in enumerate(totals, 1))
        message += field(6, edges[first : end + 1].astype("<f8").tobytes())
        message += field(7, numpy.array([0, *counts[first:end]], "<f8").tobytes())
        self._summary(tag, field(5, message), global_step, walltime)

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        """Bytes, or values in [0, 1]. `dataformats` names the dimensions, from N, C, H and W."""
        image, file = Image.fromarray(_pixels(_as_array(img_tensor), dataformats)), io.BytesIO()
        image.save(file, "PNG")
        parts = image.height, image.width, len(image.getbands()), file.getvalue()
        message = b"".join(itertools.starmap(field, enumerate(parts, 1)))
        self._summary(tag, field(4, message), global_step, walltime)

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        """A batch, in rows of eight."""
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_figure(
        self,
        tag: str,
        figure: Any,
        global_step: int | None = None,
        close: bool = True,
        walltime: float | None = None,
    ) -> None:
        """A Matplotlib figure, or a list of them of one size."""
        images = []
        for each in figure if isinstance(figure, list) else [figure]:
            each.savefig(file := io.BytesIO(), format="png")
            images.append(numpy.asarray(Image.open(file).convert("RGB")))
            if close:
                importlib.import_module("matplotlib.pyplot").close(each)
        self.add_image(tag, numpy.stack(images), global_step, walltime, "NHWC")

    def add_text(
        self,
        tag: str,
        text_string: str,
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        """Text in Markdown."""
        if not isinstance(text_string, str):
            raise TypeError(f"add_text: needs a str, not {type(text_string).__name__}")
        tensor = field(1, _STRING_DTYPE) + field(2, field(2, field(1, 1))) + field(8, text_string)
        value = field(9, field(1, field(1, "text"))) + field(8, tensor)
        self._summary(f"{tag}/text_summary", value, global_step, walltime)

    def add_graph(self, model: rushlight.nn.Module, input_to_model: Any) -> None:
        """The differentiable operators in a call with this input, or with this tuple of them."""
        inputs = (
            tuple(input_to_model) if isinstance(input_to_model, tuple | list) else (input_to_model,)
        )
        self._event(field(4, describe_graph(model, inputs)))

    def add_hparams(
        self,
        hparam_dict: Mapping[str, Any],
        metric_dict: Mapping[str, Any],
        *,
        run_name: str | None = None,
        global_step: int | None = None,
    ) -> None:
        """A row of the table of settings and their results. It is a run of its own."""
        run = run_name or str(time.time())
        settings = (
            field(1, str(k)) + field(2, _setting(v))
            for k, v in hparam_dict.items()
            if v is not None
        )
        session = field(3, b"".join(field(1, setting) for setting in settings))
        value = field(9, field(1, field(1, "hparams") + field(2, session)))
        self._summary("_hparams_/session_start_info", value, None, None, run)
        for name, result in metric_dict.items():
            self._summary(name, _scalar(result), global_step, None, run)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(lacking(f"rushlight.utils.tensorboard.SummaryWriter.{name}"))

    def flush(self) -> None:
        """Has nothing to do, as no event waits."""

    def close(self) -> None:
        """Has nothing to do, as no file stays open."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _scalar(value: Any) -> bytes:
    if (array := _as_array(value)).size != 1:
        raise ValueError(f"a scalar must have one element, not the shape {list(array.shape)}")
    with numpy.errstate(over="ignore"):
        return float32_field(2, array.astype("<f4").tobytes())


def _setting(value: Any) -> bytes:
    if isinstance(value, str | bool):
        return field(3 if isinstance(value, str) else 4, value)
    return field(2, float(value))


def _pixels(array: Any, layout: str) -> Any:
    """One (H, W, C) array of bytes."""
    layout = layout.upper()
    whole = "".join(letter for letter in "NC" if letter not in layout) + layout
    if array.ndim != len(layout) or sorted(whole) != sorted("NCHW"):
        raise ValueError(f"an image of shape {list(array.shape)} cannot be {layout!r}")
    if array.dtype != numpy.uint8:
        array = (array.astype(numpy.float32) * 255).clip(0, 255).astype(numpy.uint8)
    batch = array[(None,) * (4 - array.ndim)].transpose([whole.index(x) for x in "NCHW"])
    return make_grid(rushlight.tensor(batch), padding=0).permute(1, 2, 0).contiguous().numpy()
