"""Writes arrays with NumPy, or prints each file's shape and its elements in native row-major form.

Usage: arrays.py write FOLDER | print FILE...
"""

import sys

import numpy as np

command, *paths = sys.argv[1:]
if command == "write":
    values = np.random.default_rng(0).normal(size=(37, 3, 5))
    np.save(f"{paths[0]}/big.npy", values.astype(">f4"))
    np.save(f"{paths[0]}/fortran.npy", np.asfortranarray(values))
    np.savez(f"{paths[0]}/stored.npz", values > 0)
    np.savez_compressed(f"{paths[0]}/deflated.npz", values.astype("f2").T)
    with open(f"{paths[0]}/version2.npy", "wb") as file:
        np.lib.format.write_array(file, (100 * values).astype("i8"), version=(2, 0))
else:
    for path in paths:
        array = np.load(path)
        if path.endswith(".npz"):
            (array,) = array.values()
        native = array.astype(array.dtype.newbyteorder("="))
        sys.stdout.buffer.write(str(list(array.shape)).encode() + native.tobytes())
