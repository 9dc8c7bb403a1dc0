"""Official files: found in the user's folder, zipped or not, or else downloaded."""

import hashlib
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from vqalib.errors import VqalibError
from vqalib.storage import home


@dataclass(frozen=True)
class Official:
    """A file as its makers publish it."""

    name: str
    url: str  # of the zip archive that holds it

    @property
    def archive(self) -> str:
        return PurePosixPath(self.url).name


@dataclass(frozen=True)
class Found:
    """A file on disk, or a member of a zip archive, which is read in place and never unpacked."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.member} in {self.path}" if self.member else str(self.path)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self.member is None:
            with self.path.open("rb") as file:
                yield file
        else:
            with open_zip(self.path) as archive, archive.open(self.member) as file:
                yield file

    def checksum(self) -> str:
        """Depends on the content alone, so zipped and unzipped copies give one dataset."""
        with self.open() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]

    def records(self, key: str, fields: tuple[str, ...]) -> Iterator[dict[str, Any]]:
        """Stream the JSON list under `key`: parsed at once, these files would take gigabytes."""
        import ijson  # bare GPU hosts, which use generated data only, may lack it

        count = 0
        with self.open() as file:
            try:
                for count, record in enumerate(ijson.items(file, f"{key}.item", use_float=True), 1):
                    for field in fields:
                        if not isinstance(record, dict) or record.get(field) is None:
                            raise VqalibError(f"{self}: record {count} of {key} has no {field}.")
                    yield record
            except ijson.JSONError as error:
                cause = str(error).splitlines()[0]
                raise VqalibError(f"{self} is cut short or is not JSON: {cause}") from error
        if not count:
            raise VqalibError(f"{self} has no list of {key}.")


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise VqalibError(f"{path} is damaged or cut short ({error}). Fetch it again.") from error


def locate(files: Mapping[str, Official], source: Path | None) -> dict[str, Found]:
    if source and not source.is_dir():
        raise VqalibError(f"The source {source} is not a folder.")
    return {key: find(file, source) for key, file in files.items()}


def find(file: Official, source: Path | None) -> Found:
    downloads = home() / "downloads"
    for folder in filter(None, (source, downloads)):
        # Unzipping often adds a folder or two.
        for pattern in ("", "*/", "*/*/"):
            for path in sorted(folder.glob(pattern + file.name)):
                return Found(path)
            for path in sorted(folder.glob(pattern + file.archive)):
                return in_archive(file, path)
    return in_archive(file, download(file, downloads, source or downloads))


def in_archive(file: Official, path: Path) -> Found:
    with open_zip(path) as archive:
        for member in archive.namelist():
            if PurePosixPath(member).name == file.name:
                return Found(path, member)
    raise VqalibError(f"{path} does not hold {file.name}. Fetch it again from {file.url}.")


def download(file: Official, downloads: Path, put_in: Path) -> Path:
    import pooch

    try:
        # No checksum is pinned: we have not been able to compute the official archives' own.
        return Path(pooch.retrieve(file.url, None, file.archive, downloads, progressbar=True))
    except OSError as error:  # the errors of `requests` are OSErrors too
        raise VqalibError(
            f"Could not download {file.url} ({type(error).__name__}). "
            f"Put {file.archive}, or the {file.name} inside it, in {put_in} and try again."
        ) from error
