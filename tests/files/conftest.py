import pytest

from loadfuse.results import file, spool
from tests.files.results import read_files


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads texts or bytes as the files `1.jtl`, `2.jtl` and so on."""
    folder = tmp_path_factory.mktemp("results")

    def read(*contents, **options):
        paths = [folder / f"{number}.jtl" for number in range(1, len(contents) + 1)]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_files(paths, **options)

    return read


@pytest.fixture(scope="class")
def small_blocks():
    """Makes a few kilobytes cross every boundary that a large file crosses."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(file, "CHUNK_BYTES", 1500)
        patch.setattr(spool, "SLICE_ROWS", 20)
        patch.setattr(spool, "_ROWS_PER_MARK", 2)
        yield
