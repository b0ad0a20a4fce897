import random

import pytest
from huggingface_hub import constants
from stand_ins import HubHandler, serving, twins, write_rows


@pytest.fixture
def hub(tmp_path, monkeypatch):
    noise = random.Random(0)
    rows = [page for n in range(30) for page in twins(n, noise.randbytes(20_000).hex())]
    folder = write_rows(tmp_path / "hub", rows, row_group_size=4)
    (folder / "screenshots/00").mkdir(parents=True)
    for n in range(30):
        (folder / f"screenshots/00/{n:05}_malicious.jpg").write_text(f"attacked {n}")
        (folder / f"screenshots/{n:05}_benign.jpg").write_text(f"clean {n}")
    with serving(HubHandler, folder=folder, gate=None, sent={}) as server:
        # Both, since the template was made from the endpoint on import.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_TOKEN", "hf_other")
        yield server
