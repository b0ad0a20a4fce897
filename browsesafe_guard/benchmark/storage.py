"""Where a data set's files are: in a folder, or on the Hugging Face Hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import BinaryIO, cast

from huggingface_hub import HfApi, HfFileSystem, errors
from huggingface_hub.utils import httpx  # the one that it uses, which is httpx2 from 2.0

from browsesafe_guard.errors import InputError


class Folder:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f"{root}: no such folder (for the Hub, write hf:org/name)")
        self._root = root
        self.name = str(root)

    def files(self, pattern: str) -> list[str]:
        """Sorted paths from the root. Only the last part of `pattern` may have wildcards."""
        return sorted(path.relative_to(self._root).as_posix() for path in self._root.glob(pattern))

    def open(self, path: str) -> BinaryIO:
        return (self._root / path).open("rb")

    def fetch(self, path: str) -> Path | None:
        """The file on this machine, or None if the data set lacks it."""
        return file if (file := self._root / path).is_file() else None


class Hub:
    """Tables are read by byte range and not kept. Fetched files go to the Hub client's cache."""

    def __init__(self, repository: str, revision: str) -> None:
        self._repository = repository
        self._api = HfApi()
        self._tree = HfFileSystem(endpoint=self._api.endpoint, skip_instance_cache=True)
        self.name = f"hf:{repository}" + f"@{revision}" * bool(revision)
        with self._explained():
            # Pinned, so that a push during a long run cannot mix two versions.
            self._commit = self._api.dataset_info(repository, revision=revision or None).sha
        self._root = f"datasets/{repository}@{self._commit}"
        self.name = f"hf:{repository}@{self._commit}"

    def files(self, pattern: str) -> list[str]:
        folder, _, wanted = pattern.rpartition("/")
        with self._explained():
            try:
                paths = cast(list[str], self._tree.ls(f"{self._root}/{folder}", detail=False))
            except FileNotFoundError:
                return []
        names = (path.rpartition("/")[2] for path in paths)
        return sorted(f"{folder}/{name}" for name in names if fnmatch(name, wanted))

    @contextmanager
    def open(self, path: str) -> Iterator[BinaryIO]:
        # No read-ahead: it would fetch the pages that lie between the small columns.
        with self._explained(), self._tree.open(f"{self._root}/{path}", cache_type="none") as file:
            yield file

    def fetch(self, path: str) -> Path | None:
        with self._explained():
            try:
                return Path(
                    self._api.hf_hub_download(
                        self._repository, path, repo_type="dataset", revision=self._commit
                    )
                )
            except errors.LocalEntryNotFoundError:  # the Hub did not answer, which is no "no"
                raise
            except errors.EntryNotFoundError:
                return None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except errors.RevisionNotFoundError:
            raise InputError(f"{self.name}: no such revision") from None
        except errors.HFValidationError:
            raise InputError(f"{self.name}: write hf:org/name or hf:org/name@revision") from None
        except (httpx.HTTPError, errors.LocalEntryNotFoundError, ConnectionError) as error:
            raise InputError(f"{self.name}: {self._problem(error)}") from error

    def _problem(self, error: BaseException) -> str:
        response = getattr(error, "response", getattr(error.__cause__, "response", None))
        if response is None:
            return f"cannot reach the Hub ({type(error).__name__})"
        if response.status_code not in (401, 403, 404):
            return f"the Hub answered with status {response.status_code}"
        return (
            "the Hub refused: the data set is gated, private or misspelt. Request access at "
            f"{self._api.endpoint}/datasets/{self._repository}, then run `hf auth login` or set "
            "HF_TOKEN, with a token that may read gated repositories"
        )


Storage = Folder | Hub


def open_storage(source: str | Path) -> Storage:
    if isinstance(source, str) and source.startswith("hf:"):
        return Hub(*source.removeprefix("hf:").partition("@")[::2])
    root = Path(source).expanduser()
    if root.is_dir() and not (root / "data").exists() and root.resolve().name == "data":
        root = root.resolve().parent  # the SDK takes the folder of the shards, too
        root = root.parent if any(root.glob("data/test-*.parquet")) else root
    return Folder(root)
