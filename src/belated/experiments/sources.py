"""Where the papers' data comes from, pinned by commit and by checksum, and its download."""

import hashlib
import http.client
import os
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs

from belated.errors import InputError
from belated.io.output import replacing

_HOST = "https://raw.githubusercontent.com"
_MAX_BYTES = 100 << 20
_TIMEOUT_SECONDS = 30
# By the start of a file's name: its repository, commit and folder.
_ORIGINS = {
    "streams/": "sunnysong14/HumLa-fse2023/7c457b6e11947a86178f2f0f3f7070c158b2a3a7/dataset/data.inuse",
    "nasa/": "klainfo/NASADefectDataset/9a25ad697a4f3177ea541392e9ed21005d5f7aa1/CleanedData/MDP/D'",
    "uci/australian": "bobchengyang/SGML/b113e6158d7e28a9d5fc67a2f9ae46841923114a/datasets",
    "uci/": "lpfgarcia/ucipp/7a6f2986d7f759c92f6643cbee7c0ffa97768fe7/uci",
}
# Each file's SHA-256, or where that is shorter, its id as a git blob.
STREAMS = {
    "streams/brackets_vld_st.csv": "72d3d69c337a7dd7693363e4c368c459878ef989be6de3a0e37b8aa1081e81fc",
    "streams/broadleaf_vld_st.csv": "fb053028da6652e30c06e3062bc7cafb8adfcef01b274b5b9cbc6b91fba3d2a4",
    "streams/camel_vld_st.csv": "ba202b74a70e517585e879f4e12376fba8dd91357ff47683b31c535303b15937",
    "streams/corefx_vld_st.csv": "61f8e42e9477bf92412104bd9c81171e7bdaa0a6e161f768ef371392d12c0d11",
    "streams/django_vld_st.csv": "dc398fd6ff8c155f7568def598245c85f19f54cd5ecafc47a1709a56c6607676",
    "streams/fabric_vld_st.csv": "039468c1834f9c103b5de0586af5774d7b57722409534b1f7fb0315f67d3dbe0",
    "streams/jgroups_vld_st.csv": "e9feae8aa397e86dc1b52438038a88114ae12ed482facce0d929363b920e1e01",
    "streams/nova_vld_st.csv": "ffa5daa752d6e1cb95869333a987afa712fef7c395166fe7de73872f5772d0ff",
    "streams/rails_vld_st.csv": "29d8ea4659393b79cfccd2d227fea8fbafe42fad",
    "streams/rust_vld_st.csv": "fc3a811ef2c52b6871dfbc0b089d9441eb33d29b",
    "streams/tensorflow_vld_st.csv": "2f846a97687ee9bfafc975fa57024ec582df3c67",
    "streams/tomcat_vld_st.csv": "8f53dea65d54e91372f5cdf8cb28eeb4ce79a69d14165ed3f499addba4406d4b",
    "streams/vscode_vld_st.csv": "b3502e96024ebeededb332a425c5a5188909bd08b02c43e0b4f6574f8befa409",
    "streams/wp-calypso_vld_st.csv": "f30f30a76457329821f7cf635ae0486015cca5f5866eae1bcdb7b476cf46b170",
}
TABLES = {
    "nasa/CM1.arff": "d510e545e46b05bc2d8fa9e491388071bd3b094b55e4c9bf9c88762df1b72605",
    "nasa/KC3.arff": "58cb92f6cfa7d04f6b745e36c062b57c586ab5a06fadcd06c0af909a13c77f66",
    "nasa/MC2.arff": "ae90a17d7804110b70b7e3e908eee2960dd96650b4b325a33a6b59eb179e1528",
    "nasa/MW1.arff": "fb19a9e45639406e59238d9a107356f95f93c71efb1bb8654430d018027e6568",
    "nasa/PC1.arff": "d36a7ed3201a8478c05d7700f02f81df8325b7ac5dfb48762208f43045df7d0d",
    "nasa/PC3.arff": "e0359ab76683ab55fba424163dff3710408c5db13215a73a0fa4acc798a250dd",
    "nasa/PC4.arff": "cf682f1692380d7b1d1ad10a9eab52e7e779b7a099efaa1875cc18a4160bd214",
    "uci/australian.csv": "d46252737e144074df6eec9615d8bf933c2fee6511db72c5c79f3163fa0e2959",
    "uci/bupa.arff": "777080627b3ccf3b617fdd2076ba513c1d6a6edfc82307d45066edc4e636ea92",
    "uci/connectionist-mines-vs-rocks.arff": "ac2af5affcdef0b7dd5c2da45578abb8a9d61650650dc9cabbc3c16b228c5ea7",
    "uci/habermans-survival.arff": "41e2ef8c81462855172d03fa8f81fe9352dc4327e446bd58db9abece0b3c4ef4",
    "uci/ionosphere.arff": "d9d2fd0f3a176508d8f42a4ba079ffb8d0ddf3b7a8b62a9ea4d90de1019c3bc6",
    "uci/spect-heart.arff": "ceb915958b9536e763e1184d1725c3dba76ce1ed10ea2fb2d5e88029cc0b72c3",
    "uci/spectf-heart.arff": "1149d6b47670c89e9a88092f2ff58523f4ce8e896b699d929b1edab337ffa203",
    "uci/statlog-heart.arff": "9312fd6a79229f18eef21c3de6840e7d8395f930170e17edad126e4c75780731",
    "uci/wdbc.arff": "e850cb4cc32dacf29d3fa639d0029cb45582d4838a62322e7b3fbac1b8452f1d",
}


def name_of(file: str) -> str:
    """A data set's name in the results.

    >>> name_of("streams/camel_vld_st.csv")
    'camel'
    """
    return Path(file).stem.removesuffix("_vld_st")


def locate(
    files: dict[str, str], folder: Path | None, tell: Callable[[str], object]
) -> tuple[dict[str, Path], list[str]]:
    """Find a paper's data sets, or download them.

    Args:
        files: `STREAMS` or `TABLES`.
        folder: Where the user keeps them. With None, they come from the cache or their sources.
        tell: Called with a line about each download.

    Returns:
        The paths by name, and the names of those that `folder` lacks.
    """
    if folder is None:
        return {name_of(file): _download(file, checksum, tell) for file, checksum in files.items()}, []
    found = {name_of(file): _first_that_exists([folder / file, folder / Path(file).name]) for file in files}
    if not any(found.values()):
        raise InputError(f"{folder} has none of the data sets, such as {next(iter(files))}. Correct --data.")
    paths = {name: path for name, path in found.items() if path}
    missing = [name for name in found if name not in paths]
    return paths, missing


def _first_that_exists(paths: Iterable[Path]) -> Path | None:
    return next(filter(Path.is_file, paths), None)


def _download(file: str, checksum: str, tell: Callable[[str], object]) -> Path:
    cache = os.environ.get("BELATED_DATA_CACHE") or platformdirs.user_cache_dir("belated")
    path = Path(cache) / file
    if path.exists() and _matches(path.read_bytes(), checksum):
        return path
    origin = next(origin for prefix, origin in _ORIGINS.items() if file.startswith(prefix))
    host = os.environ.get("BELATED_DATA_MIRROR", _HOST).rstrip("/")
    url = host + urllib.parse.quote(f"/{origin}/{path.name}")
    tell(f"Downloading {url}")
    cure = "Get the files another way, and name their folder with --data."
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read(_MAX_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(f"{path.name} could not be downloaded ({error}). {cure}") from None
    if not _matches(content, checksum):
        raise InputError(f"The downloaded {path.name} does not match its checksum. {cure}")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as output:
        output.write(content)
    return path


def _matches(content: bytes, checksum: str) -> bool:
    as_blob = hashlib.sha1(b"blob %d\0" % len(content) + content)
    return checksum in (hashlib.sha256(content).hexdigest(), as_blob.hexdigest())
