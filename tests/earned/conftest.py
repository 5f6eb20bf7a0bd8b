import pytest

import loadfuse
from tests.support.jtl import as_csv


@pytest.fixture
def check(tmp_path):
    def check_text(*texts, plan=None, **options):
        paths = [tmp_path / f"{number}.jtl" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text if isinstance(text, str) else as_csv(text))
        if plan:
            (tmp_path / "plan.jmx").write_text(plan)
        return loadfuse.check(paths, plan=plan and tmp_path / "plan.jmx", **options)

    return check_text
