"""Whatever is done to a file, a reader returns or raises a ValueError that names the file."""

import gzip
import itertools
import random
import warnings
from functools import partial

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from tensorsmooth import Model
from tensorsmooth.io import load, load_tensor, read_table, save

TENSOR = np.arange(24.0).reshape(2, 3, 4) / 8
ENTRIES = "".join(f"{i + 1} {j + 1} {k + 1} {value}\n" for (i, j, k), value in np.ndenumerate(TENSOR))
TEXTS = {
    "frostt.tns": ENTRIES,
    "sparse.tns": "sptensor\n3\n2 3 4\n24\n" + ENTRIES,
    "dense.tns": "tensor\n3\n2 3 4\n" + "".join(f"{value}\n" for value in TENSOR.ravel("F")),
    "factors.tns": "ktensor\n3\n2 2 2\n2\n3 2\n" + "matrix\n2\n2 2\n1 2\n3 4\n" * 3,
    "long.csv": "a,b,c,value\n" + ENTRIES.replace(" ", ","),
    "european.csv": "Title\n\na;b;c;value\n" + ENTRIES.replace(" ", ";").replace(".", ","),
    "spaces.txt": ENTRIES,
}
BINARIES = ["t.npy", "t.npz", "v7.mat", "v73.mat", "t.h5", "t.tns.gz", "result.npz"]
SCRAPS = [*' \n\r\t,;|"#-.0179eEx\0\xff', "", "nan", "inf", "1e400", "9" * 25, "1000000", "matrix\n", "\n\n"]


@pytest.fixture(scope="module")
def contents(tmp_path_factory, save_v73):
    folder = tmp_path_factory.mktemp("whole")
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    np.save(folder / "t.npy", TENSOR)
    np.savez(folder / "t.npz", X=TENSOR)
    savemat(folder / "v7.mat", {"X": TENSOR}, do_compression=True)
    save_v73(folder / "v73.mat", {"X": TENSOR})
    with h5py.File(folder / "t.h5", "w") as file:
        file["X"] = TENSOR
    (folder / "t.tns.gz").write_bytes(gzip.compress(ENTRIES.encode()))
    save(folder / "result.npz", Model(np.ones(1), [np.ones((2, 1))] * 3))
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def is_refused(reader, path, content):
    path.write_bytes(content)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            reader(path)
    except ValueError as error:
        if str(path) not in str(error):
            raise
        return True
    return False


def reader_of(name):
    return load if name == "result.npz" else load_tensor


@pytest.mark.parametrize("name", [*BINARIES, "sparse.tns", "dense.tns", "factors.tns"])
def test_truncated_files_are_refused(tmp_path, contents, name):
    whole = contents[name]
    assert not is_refused(reader_of(name), tmp_path / name, whole)
    for length in np.linspace(0, len(whole) - 8, 40, dtype=int):
        assert is_refused(reader_of(name), tmp_path / name, whole[:length])


def test_mislabelled_files_are_refused(tmp_path, contents):
    names = ["t.npy", "t.npz", "v7.mat", "t.h5", "t.tns.gz", "sparse.tns", "long.csv"]
    for name, label in itertools.permutations(names, 2):
        assert is_refused(load_tensor, tmp_path / label, contents[name]), (name, label)
    for name in names:
        assert is_refused(load, tmp_path / "result.npz", contents[name])


def mutations(whole, count):
    rng = random.Random(0)
    for _ in range(count):
        content = whole
        for _ in range(rng.randint(1, 4)):
            start = rng.randrange(len(content) + 1)
            end = start + rng.choice([0, 1, 1, 2, 9, 10**6])
            content = content[:start] + rng.choice(SCRAPS).encode("latin-1") + content[end:]
        yield content


@pytest.mark.parametrize("name", TEXTS)
def test_fuzzed_text(tmp_path, contents, name):
    for reader in [load_tensor, partial(load_tensor, sparse=True) if name.endswith(".tns") else read_table]:
        outcomes = {
            is_refused(reader, tmp_path / name, content) for content in mutations(contents[name], 150)
        }
        assert outcomes == {True, False}


@pytest.mark.parametrize("name", ["t.npy", "t.npz", "t.tns.gz", "result.npz"])
def test_fuzzed_binaries(tmp_path, contents, name):
    assert sum(is_refused(reader_of(name), tmp_path / name, c) for c in mutations(contents[name], 100)) > 50


@pytest.mark.parametrize("compress", [False, True])
def test_no_wrong_byte_in_a_matlab_file_crashes_the_interpreter(tmp_path, compress):
    path = tmp_path / "t.mat"
    savemat(path, {"X": np.ones((1, 1, 2)), "s": {"note": "a", "z": 1j}}, do_compression=compress)
    whole = path.read_bytes()
    changes = itertools.product(range(128, len(whole)), [b"\x00", b"\x08", b"\x0e", b"\xff"])
    outcomes = {is_refused(load_tensor, path, whole[:at] + byte + whole[at + 1 :]) for at, byte in changes}
    assert outcomes == {True, False}


def test_absent_files_and_folders(tmp_path):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        load_tensor(tmp_path / "absent.npy")
    with pytest.raises(ValueError, match="is a folder"):
        read_table(tmp_path)
