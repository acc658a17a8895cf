"""A process that is killed or runs short of memory loses nothing else, and threads leak nothing."""

import errno
import os
import signal
import subprocess
import sys
import textwrap
import threading

import pytest

import rushlight as torch
from rushlight import nn


def python(code, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_a_kill_during_a_save_leaves_the_old_file_and_no_other(tmp_path):
    torch.save("old", tmp_path / "model.pt")
    code = """
        import resource, signal, sys
        import rushlight as torch
        save, weights = torch.save, torch.zeros(1 << 20)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # It kills the process in mid-write.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        save(weights, sys.argv[1])
    """
    assert python(code, tmp_path / "model.pt").returncode == -signal.SIGXFSZ
    assert torch.load(tmp_path / "model.pt") == "old"
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no files without a name")
    assert os.listdir(tmp_path) == ["model.pt"]


def test_a_save_keeps_the_mode_and_follows_links(tmp_path):
    path, link = tmp_path / "model.pt", tmp_path / "latest.pt"
    link.symlink_to("model.pt")
    torch.save("first", link)
    path.chmod(0o600)
    torch.save("second", link)
    assert torch.load(path) == "second" and path.stat().st_mode & 0o777 == 0o600
    assert link.is_symlink() and sorted(os.listdir(tmp_path)) == ["latest.pt", "model.pt"]


@pytest.mark.parametrize(
    "save",
    [
        lambda path: torch.save(1, path),
        lambda path: torch.jit.script(torch.nn.ReLU()).save(path),
        lambda path: torch.onnx.export(torch.nn.ReLU(), torch.ones(1), path),
    ],
)
def test_each_saver_raises_the_error_of_the_system(tmp_path, save):
    (tmp_path / "file").touch()
    (tmp_path / "circle").symlink_to("circle")
    codes = {".": errno.EISDIR, "absent/a": errno.ENOENT, "file/a": errno.ENOTDIR}
    for name, code in (codes | {"circle": errno.ELOOP}).items():
        with pytest.raises(type(OSError(code, "")), match=str(tmp_path / name)) as caught:
            save(tmp_path / name)
        assert caught.value.errno == code
    with pytest.raises(ValueError):
        save(f"{tmp_path}/file\0name")
    assert (tmp_path / "file").read_bytes() == b""


# A sanitizer cannot start a thread under the cap.
@pytest.mark.parametrize("threads", [1, pytest.param(4, marks=pytest.mark.unsanitized)])
def test_a_step_under_a_memory_cap_raises_and_the_next_one_is_right(threads):
    code = """
        import resource, sys
        import rushlight as torch
        from rushlight import nn

        def cap(megabytes):
            mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (mapped + (megabytes << 20), limits[1]))

        limits = resource.getrlimit(resource.RLIMIT_AS)
        cap(64)  # Or the allocator would set aside room for all that follows.
        torch.set_num_threads(1)
        model = nn.Sequential(
            nn.Conv2d(3, 32, 3), nn.GroupNorm(4, 32), nn.ReLU(), nn.Conv2d(32, 32, 3),
            nn.MaxPool2d(2), nn.Linear(46, 64),
        )
        images = torch.rand(8, 3, 96, 96)
        torch.set_num_threads(int(sys.argv[1]))

        def gradient():
            return torch.autograd.grad(model(images).sort()[0].sum(), model[0].weight)[0]

        for megabytes in range(1000):
            torch.backends.cpu.empty_cache()
            cap(megabytes)
            try:
                capped = gradient()
                break
            except (torch.OutOfMemoryError, MemoryError):
                pass
            finally:
                resource.setrlimit(resource.RLIMIT_AS, limits)
        assert megabytes > 0 and torch.equal(capped, gradient())
    """
    finished = python(code, threads)
    assert finished.returncode == 0, finished.stderr


def test_short_lived_threads_give_their_memory_back():
    model, images = (
        nn.Sequential(nn.Conv2d(16, 16, 3), nn.BatchNorm2d(16)),
        torch.ones(2, 16, 32, 32),
    )

    def allocated_after(threads):
        for _ in range(threads):
            thread = threading.Thread(target=lambda: model(images).sum().backward())
            thread.start()
            thread.join()
        return torch.backends.cpu.memory_stats().allocated

    before = allocated_after(5)
    assert allocated_after(200) < before + (4 << 20)


@pytest.mark.parametrize(
    "work",
    [
        "layer(images)",
        "layer(images).sum().backward()",
        "scripted(images)",
        "torch.tensor([Slow()])",
        "torch.Tensor([Slow()])",
        "layer.bias.register_hook(lambda grad: time.sleep(0.001)), layer(images).sum().backward()",
    ],
)
def test_a_process_ends_cleanly_while_daemon_threads_work(work):
    code = f"""
        import threading, time
        import numpy
        import rushlight as torch

        class Slow:
            def __array__(self):
                time.sleep(0.001)
                return numpy.ones(1)

        class Lingers:
            def __del__(self, sleep=time.sleep):
                sleep(0.05)

        layer, images = torch.nn.Conv2d(8, 8, 3), torch.randn(4, 8, 64, 64)
        scripted, started = torch.jit.script(layer), threading.Event()
        threading.lingers = Lingers()

        def work():
            while True:
                {work}
                started.set()

        threading.Thread(target=work, daemon=True).start()
        assert started.wait(60)
    """
    result = python(code)
    assert (result.returncode, result.stderr) == (0, "")
