"""The names and marks of the result file, as docs/file-format.md specifies them."""

import h5py

FORMAT_NAME = "simcore-result"
FORMAT_VERSION = 2

NAME_ATTRIBUTE = "simcore-format"
VERSION_ATTRIBUTE = "simcore-format-version"
CONTENTS_ATTRIBUTE = "simcore-contents"
CHECKSUM_ATTRIBUTE = "adler32"
BLOCKS_ATTRIBUTE = "adler32-blocks"
TEXT_ATTRIBUTE = "simcore-text"

ENCODING_VERSIONS = {
    "anndata": "0.1.0",
    "dataframe": "0.2.0",
    "dict": "0.1.0",
    "csr_matrix": "0.1.0",
    "array": "0.2.0",
    "string-array": "0.2.0",
    "string": "0.2.0",
    "numeric-scalar": "0.2.0",
}


def present_key(stored: str, version: int) -> str:
    """Format 1 gave the name `confidence` to the share of half-samples that listed a pair, which is no probability."""
    return stored.replace("@confidence", "@resample_share") if version == 1 else stored


def mark(node: h5py.HLObject, encoding: str) -> None:
    """Tell AnnData what a group or dataset holds."""
    node.attrs["encoding-type"] = encoding
    node.attrs["encoding-version"] = ENCODING_VERSIONS[encoding]
