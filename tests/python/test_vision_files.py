"""Downloads, which come from a loopback server, and datasets on disk."""

import functools
import gzip
import hashlib
import http.server
import io
import os
import pickle
import struct
import sys
import tarfile
import threading
import types
import zipfile

import numpy as np
import pytest
from PIL import Image

import rushlight as torch
from rushlight import hub
from rushlight.testing import assert_close
from rushlight.vision import datasets, io as image_io, models, utils


class Handler(http.server.SimpleHTTPRequestHandler):
    def copyfile(self, source, target):
        target.write(source.read(9 if "cut" in self.path else -1))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The folder that is served, and its URL. The cache is tmp_path/cache."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    (folder := tmp_path / "served").mkdir()
    handler = functools.partial(Handler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield folder, f"http://127.0.0.1:{running.server_port}/"
        running.shutdown()


def publish(folder, stem, value):
    torch.save(value, folder / "draft")
    digest = hashlib.sha256((folder / "draft").read_bytes()).hexdigest()
    return (folder / "draft").rename(folder / f"{stem}-{digest[:8]}.pth").name


def test_weights_are_downloaded_once(server, tmp_path):
    folder, url = server
    name = publish(folder, "net", {"w": torch.ones(2)})
    assert hub.load_state_dict_from_url(url + name, check_hash=True)["w"].tolist() == [1, 1]
    (folder / name).unlink()
    assert hub.load_state_dict_from_url(url + name)["w"].tolist() == [1, 1]
    assert os.listdir(tmp_path / "cache/hub/checkpoints") == [name]


@pytest.mark.parametrize(
    ("name", "reason"), [("net-0123.pth", "invalid hash"), ("cut-0123.pth", "ended after 9")]
)
def test_a_bad_download_leaves_nothing(server, tmp_path, name, reason):
    folder, url = server
    torch.save(1, folder / name)
    with pytest.raises((RuntimeError, ConnectionError), match=reason):
        hub.load_state_dict_from_url(url + name, check_hash=True)
    assert os.listdir(tmp_path / "cache/hub/checkpoints") == []


def test_a_hash_that_cannot_be_checked_is_reported(server):
    torch.save(1, server[0] / "plain.pth")
    with pytest.warns(UserWarning, match="no hash"):
        hub.load_state_dict_from_url(server[1] + "plain.pth", check_hash=True)


def test_a_model_gets_its_published_weights(server, monkeypatch):
    folder, url = server
    weights = models.MobileNet_V3_Small_Weights.DEFAULT
    state = models.mobilenet_v3_small().state_dict()
    monkeypatch.setattr("rushlight.vision.models._weights._SERVER", url)
    monkeypatch.setitem(weights.value, "file", publish(folder, "small", state))
    for options in ({"weights": weights}, {"weights": "IMAGENET1K_V1"}, {"pretrained": True}):
        assert_close(models.get_model("mobilenet_v3_small", **options).state_dict(), state)
    assert weights.transforms()(Image.new("RGB", (300, 280))).shape == (3, 224, 224)
    assert weights.meta["categories"][1] == "goldfish"
    with pytest.raises(ValueError, match="1000 classes"):
        models.mobilenet_v3_small(weights=weights, num_classes=2)
    with pytest.raises(TypeError, match="ResNet18_Weights"):
        models.resnet18(weights=weights)


def test_every_model_has_weights_with_a_hash():
    for name in models.list_models():
        choices = models.get_model_weights(name)
        home = models if name in vars(models) else models.segmentation
        assert getattr(home, choices.__name__) is choices
        assert all(hub.HASH_REGEX.search(weights.url) for weights in choices)
    assert models.get_weight("ResNet50_Weights.DEFAULT").name == "IMAGENET1K_V2"


def test_mnist_is_downloaded_from_a_mirror_that_works(server, tmp_path, monkeypatch):
    folder, url = server
    (folder / "bad").mkdir()
    resources = []
    for name, _ in datasets.MNIST.resources:
        shape = (1, 2, 2) if "images" in name else (1,)
        header = struct.pack(f">{1 + len(shape)}I", 0x800 + len(shape), *shape)
        (folder / name).write_bytes(data := gzip.compress(header + b"\x07" * np.prod(shape)))
        (folder / "bad" / name).write_bytes(b"other")
        resources.append((name, hashlib.md5(data).hexdigest()))
    monkeypatch.setattr(datasets.MNIST, "resources", resources)
    monkeypatch.setattr(datasets.MNIST, "mirrors", [url + "bad/", url])
    assert datasets.MNIST(tmp_path / "data", download=True)[0][1] == 7
    assert len(datasets.MNIST(tmp_path / "data", train=False)) == 1


def test_cifar_is_unpacked_and_read_as_data(server, tmp_path, monkeypatch):
    folder, url = server
    pixels = np.repeat(np.array([[1, 2, 3]], np.uint8), 1024, axis=1)
    batch = {"data": pixels, "fine_labels": [1]}
    files = {"train": batch, "test": os.getcwd, "meta": {"fine_label_names": ["a", "b"]}}
    with tarfile.open(folder / "cifar.tgz", "w:gz") as archive:
        for name, value in (files | {"../stray": 0}).items():
            info, data = tarfile.TarInfo(f"cifar-100-python/{name}"), pickle.dumps(value)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    digest = hashlib.md5((folder / "cifar.tgz").read_bytes()).hexdigest()
    monkeypatch.setattr(datasets.CIFAR100, "url", url + "cifar.tgz")
    monkeypatch.setattr(datasets.CIFAR100, "tgz_md5", digest)
    with pytest.raises(RuntimeError, match="download=True"):
        datasets.CIFAR100(tmp_path / "data")
    samples = datasets.CIFAR100(tmp_path / "data", download=True)
    image, target = samples[0]
    assert (image.getpixel((5, 9)), samples.classes[target]) == ((1, 2, 3), "b")
    assert sorted(os.listdir(tmp_path / "data")) == ["cifar-100-python", "cifar.tgz"]
    with pytest.raises(pickle.UnpicklingError, match="getcwd is not allowed"):
        datasets.CIFAR100(tmp_path / "data", train=False)


def test_an_image_folder_takes_what_real_folders_hold(tmp_path):
    kinds = {"a.JPG": "CMYK", "b.png": "LA", "c.PNG": "RGBA", "deep/é.bmp": "L", "p.png": "P"}
    for name, mode in kinds.items():
        (path := tmp_path / "猫" / name).parent.mkdir(parents=True, exist_ok=True)
        options = {"transparency": b"\x80"} if mode == "P" else {}
        Image.new("RGB", (4, 3), "white").convert(mode).save(path, **options)
    (tmp_path / "猫/deep/loop").symlink_to(tmp_path / "猫")
    for name in ("dog/bad.jpg", "dog/._bad.jpg", "dog/notes.txt", ".cache/x.jpg", ".DS_Store"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes((tmp_path / "猫/a.JPG").read_bytes()[:200])
    samples = datasets.ImageFolder(tmp_path, np.asarray)
    assert samples.classes == ["dog", "猫"] and samples.targets == [0] + [1] * 5
    for index in range(1, 6):
        assert samples[index][0].shape == (3, 4, 3) and samples[index][0].min() > 250
    with pytest.raises(OSError, match=r"cannot read the image .*dog/bad\.jpg"):
        samples[0]
    (tmp_path / "empty").mkdir()
    with pytest.raises(FileNotFoundError, match="empty has no valid file"):
        datasets.ImageFolder(tmp_path)


def test_fake_data_depends_only_on_the_index():
    state = torch.get_rng_state()
    first, shifted = (list(datasets.FakeData(3, (1, 4, 5), random_offset=n)) for n in (0, 1))
    assert first[1:] == shifted[:2] and first[0] != first[1] and first[0][0].size == (5, 4)
    assert_close(torch.get_rng_state(), state)


def test_a_batch_is_saved_as_a_grid(tmp_path):
    batch = torch.tensor([2.0, 4.0, 6.0]).view(3, 1, 1, 1)
    utils.save_image(batch, tmp_path / "grid.png", nrow=2, padding=1, normalize=True, pad_value=1)
    with Image.open(tmp_path / "grid.png") as image:
        pixels = np.asarray(image)
    assert pixels.shape == (5, 5, 3) and pixels[1::2, 1::2, 0].tolist() == [[0, 128], [255, 255]]
    assert utils.make_grid(torch.zeros(4, 5)).shape == (3, 4, 5)


def test_sixteen_bit_images_are_scaled_or_refused(tmp_path):
    (tmp_path / "scan").mkdir()
    Image.fromarray(np.array([[0, 0x8000, 0xFFFF]], np.uint16)).save(
        path := tmp_path / "scan/a.png"
    )
    assert np.asarray(datasets.ImageFolder(tmp_path)[0][0])[0, :, 0].tolist() == [0, 128, 255]
    Image.fromarray(np.array([[0, 9, 255]], np.uint16)).save(path)
    assert np.asarray(datasets.ImageFolder(tmp_path)[0][0])[0, :, 0].tolist() == [0, 9, 255]
    with pytest.raises(NotImplementedError, match="uint16"):
        image_io.read_image(path)


def test_images_are_written_and_read(tmp_path):
    pixels, path = torch.randint(256, (3, 4, 6), dtype=torch.uint8), tmp_path / "a.PNG"
    image_io.write_png(pixels, path)
    assert image_io.read_image(path).equal(pixels)
    assert image_io.decode_png(image_io.read_file(path), "RGBA")[3].min() == 255
    (indexed := Image.new("P", (3, 2), 5)).putpalette(range(24))
    indexed.save(path, transparency=bytes(range(8)))
    assert image_io.read_image(path).tolist() == [[[5] * 3] * 2]
    (exif := Image.Exif())[0x112] = 6
    Image.new("CMYK", (3, 2), (0, 255, 255, 0)).save(path, "JPEG", exif=exif)
    upright = image_io.decode_image(path, image_io.ImageReadMode.RGB, apply_exif_orientation=True)
    assert upright.shape == (3, 3, 2) and upright[:, 0, 0].tolist() == [255, 0, 0]
    image_io.write_file(path, image_io.encode_jpeg(pixels.repeat(1, 9, 9))[:-99])
    with pytest.raises(RuntimeError, match=r"a\.PNG"):
        image_io.read_image(path)


def test_findings_are_drawn():
    with pytest.raises(ValueError, match="alpha"):
        utils.draw_segmentation_masks(torch.zeros(3, 2, 2), torch.ones(2, 2).bool(), alpha=2)
    black, red = torch.zeros(3, 9, 9, dtype=torch.uint8), [255, 0, 0]
    boxed = utils.draw_bounding_boxes(black, torch.tensor([[1, 2, 5, 7]]), colors="red")
    assert boxed[:, 2, 3].tolist() == red and not boxed[:, 3, 3].any()
    tinted = utils.draw_segmentation_masks(black.float(), boxed[0] > 0, 0.5, (255, 0, 0))
    assert_close(tinted, boxed / 510)
    dotted = utils.draw_keypoints(black, torch.tensor([[[6, 2]]]), colors="red", radius=1)
    assert dotted[:, 2, 6].tolist() == red and not dotted[:, 6, 2].any()


def test_an_archive_is_unpacked_whole_or_not_at_all(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "data.zip", "w") as archive:
        archive.writestr("a/one", "first")
        archive.writestr("a/two", "second")
    (damaged := tmp_path / "bad.zip").write_bytes(path.read_bytes().replace(b"second", b"SECOND"))
    with pytest.raises(zipfile.BadZipFile):
        datasets.utils.extract_archive(damaged, tmp_path / "out")
    assert os.listdir(tmp_path / "out") == []
    datasets.utils.extract_archive(path, tmp_path / "out", remove_finished=True)
    assert (tmp_path / "out/a/two").read_text() == "second" and not path.exists()


def test_a_tar_archive_gives_its_own_files_and_no_others(tmp_path):
    (secret := tmp_path / "secret").write_text("secret")
    members = [
        ("a", tarfile.REGTYPE, ""),
        ("twin", tarfile.LNKTYPE, "a"),
        ("hard", tarfile.LNKTYPE, str(secret)),
        ("soft", tarfile.SYMTYPE, str(secret)),
        ("../up", tarfile.REGTYPE, ""),
        (str(secret), tarfile.REGTYPE, ""),
    ]
    with tarfile.open(path := tmp_path / "data.tar", "w") as archive:
        for name, kind, link in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.size = kind, link, 0 if link else 4
            archive.addfile(member, io.BytesIO(b"data"))
    datasets.utils.extract_archive(path, tmp_path / "out")
    assert {x.name: x.read_text() for x in tmp_path.glob("out/*")} == {"a": "data", "twin": "data"}
    assert secret.read_text() == "secret" and not (tmp_path / "up").exists()


def test_a_postscript_program_is_not_run_as_an_image(tmp_path):
    Image.new("RGB", (2, 2)).save(path := tmp_path / "photo.jpg", "EPS")
    for read in image_io.read_image, datasets.folder.pil_loader:
        with pytest.raises(OSError, match="PostScript"):
            read(path)


def test_house_numbers_are_verified_and_reordered(server, tmp_path, monkeypatch):
    pixels = np.random.default_rng(0).integers(0, 256, (32, 32, 3, 2), np.uint8)
    with open(source := server[0] / "test_32x32.mat", "wb") as file:
        np.savez(file, X=pixels, y=np.array([[10], [3]], np.uint8))
    reader = types.SimpleNamespace(
        loadmat=lambda path: dict(np.load(io.BytesIO(path.read_bytes())))
    )
    monkeypatch.setitem(sys.modules, "scipy.io", reader)
    monkeypatch.setattr(datasets.SVHN, "mirror", server[1])
    with pytest.raises(RuntimeError, match="invalid hash"):
        datasets.SVHN(tmp_path, "test", download=True)
    monkeypatch.setitem(datasets.svhn._MD5, "test", hashlib.md5(source.read_bytes()).hexdigest())
    digits = datasets.SVHN(tmp_path, "test", download=True)
    assert [label for _, label in digits] == [0, 3] and digits.data.shape == (2, 3, 32, 32)
    assert np.array_equal(digits[1][0], pixels[..., 1])


def test_datasets_are_read_in_their_published_layouts(tmp_path):
    pixels, picture = np.arange(2 * 3 * 96 * 96).astype(np.uint8), io.BytesIO()
    Image.new("L", (4, 2), 2).save(picture, "PNG")
    voc, pets = "VOCdevkit/VOC2012/", "oxford-iiit-pet/"
    files = {
        voc + "ImageSets/Main/train.txt": b"a\n",
        voc + "ImageSets/Segmentation/train.txt": b"a\n",
        voc + "Annotations/a.xml": b"<annotation><object><name>cat</name></object></annotation>",
        pets + "annotations/trainval.txt": b"great_dane_1 1 2 1\n",
        "food-101/meta/train.json": b'{"soup": ["soup/1"], "pie": []}',
        "stl10_binary/train_X.bin": pixels.tobytes(),
        "stl10_binary/train_y.bin": bytes([1, 2]),
        "stl10_binary/fold_indices.txt": b"1\n",
        "stl10_binary/class_names.txt": b"bird\ncar\n",
    } | dict.fromkeys(
        [
            voc + "JPEGImages/a.jpg",
            voc + "SegmentationClass/a.png",
            pets + "images/great_dane_1.jpg",
            pets + "annotations/trimaps/great_dane_1.png",
            "food-101/images/soup/1.jpg",
        ],
        picture.getvalue(),
    )
    for name, contents in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(contents)
    assert datasets.VOCDetection(tmp_path)[0][1] == {"annotation": {"object": [{"name": "cat"}]}}
    segmented = datasets.VOCSegmentation(tmp_path, transforms=lambda a, b: (a.mode, b.mode))
    assert list(segmented) == [("RGB", "L")]
    animals = datasets.OxfordIIITPet(tmp_path, target_types=["binary-category", "segmentation"])
    assert animals.classes == ["Great Dane"] and animals[0][1][0] == 1
    assert datasets.Food101(tmp_path)[0][1] == 1
    image, label = datasets.STL10(tmp_path, folds=0)[0]
    assert label == 1 and (np.asarray(image) == pixels.reshape(2, 3, 96, 96)[1].T).all()
    with pytest.raises(FileNotFoundError, match="download=True"):
        datasets.SVHN(tmp_path)
