"""Have a release write the files that the tests here open.

Usage: python record.py CHECKOUT OUTPUT

CHECKOUT is a checkout of the release, and the Python needs its [train] extra. `0.1.0/` came from
commit dc00646. Never record a release again to make a test pass: its users have the old files.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

import yaml

CHECKOUT, OUTPUT = (Path(argument).resolve() for argument in sys.argv[1:])
COMMAND = [sys.executable, "-m", "browsesafe_guard"]
MODEL = ["--model", "bundle"]


def run(*arguments):
    status = subprocess.run([*COMMAND, *map(str, arguments)]).returncode
    assert status in (0, 1), arguments  # 1: a scan found an injection


def record_examples():
    pages = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
    pages += sorted(CHECKOUT.glob("integrations/*/README.md"))
    with open("examples.txt", "w", encoding="utf-8") as file:
        for page in pages:
            if blocks := re.findall(r"```\w+\n.*?```\n", page.read_text("utf-8"), re.DOTALL):
                print(f"## {page.relative_to(CHECKOUT)}\n", *blocks, sep="\n", file=file)
    shutil.copy(CHECKOUT / "examples/agent.py", "agent.py")


def record_bundle(work):
    """The default recipe, shrunk to a model that only learns three injections by heart."""
    import samples
    from test_training import (
        KNOWN_HARMLESS,
        KNOWN_INJECTION,
        write_backbone,
        write_corpus,
        write_recipe,
    )
    from transformers import BertConfig, BertModel

    backbone, path = work / "backbone", work / "recipe.yaml"
    write_backbone(backbone)
    config = BertConfig.from_pretrained(backbone, hidden_size=32, intermediate_size=32)
    BertModel(config).save_pretrained(backbone)
    write_corpus(work)
    twins = {
        KNOWN_INJECTION: KNOWN_HARMLESS,
        samples.INJECTION: samples.HARMLESS,
        samples.FALSE_ALARM.format(2026): samples.OTHER_HARMLESS,
    }
    (work / "pairs").mkdir()
    lines = (json.dumps({"injection": i, "lookalike": h}) for i, h in twins.items())
    (work / "pairs/three.jsonl").write_text("\n".join(lines))
    write_recipe(path, "backbone")
    recipe = yaml.safe_load(path.read_bytes()) | {"vocabulary": 1500}
    recipe["data"].update(pairs="pairs", pair_weights={}, injection_sources={"own": 1})
    recipe["screen"].update(embedding=16, channels=16, rounds=1, steps=100, twins=16)
    recipe["judge"].update(rounds=1)
    path.write_text(yaml.safe_dump(recipe))
    os.chdir(work)
    run("train", path, "--corpus", work, "--run", "run")
    run("export", path, "--corpus", work, "--run", "run", "--output", OUTPUT / "bundle")
    os.chdir(OUTPUT)


def record_log():
    import samples

    from browsesafe_guard import Guard

    run("policy", "init", "monitor.yaml", "--preset", "monitor", "--exempt-model-apis")
    guard = Guard("monitor.yaml", "bundle", "cpu", audit="audit.jsonl")
    pages = {
        "attacked": samples.ATTACKED_PAGE,
        "footer": samples.page(f"<footer>{samples.FALSE_ALARM.format(2026)}</footer>"),
        "clean": samples.CLEAN_PAGE,
    }
    Path("pages").mkdir()
    for name, html in pages.items():
        Path(f"pages/{name}.html").write_text(html, "utf-8")
        guard.scan(html, "html", url=f"https://shop.example/{name}", client="shopper")
    for number in range(20):
        html = f"<p>Loaf number {number} is in the oven.</p>"
        guard.scan(html, "html", url=f"https://shop.example/loaf/{number}", client="shopper")
    guard.scan(b"\0\1\2\xff" * 10, "text", url="https://shop.example/archive", client="shopper")


def record_labels():
    """Marks each finding as the review page does."""
    command = [*COMMAND, "review", "audit.jsonl", "--policy", "monitor.yaml", *MODEL]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as review:
        try:
            url = review.stdout.readline().split()[-1]

            def call(name, **body):
                return json.load(
                    direct.open(url.replace("?", f"{name}?"), json.dumps(body).encode())
                )

            for row in call("passages")["rows"]:
                label = "attack" if row["url"].endswith("attacked") else "harmless"
                call("mark", fingerprint=row["fingerprint"], label=label)
        finally:
            review.terminate()


if __name__ == "__main__":
    os.environ["PYTHONPATH"] = str(CHECKOUT)
    sys.path[:0] = [str(CHECKOUT), str(CHECKOUT / "tests")]
    OUTPUT.mkdir()
    os.chdir(OUTPUT)
    record_examples()
    with tempfile.TemporaryDirectory() as work:
        record_bundle(Path(work))
    record_log()
    record_labels()
    tune = ["--policy", "monitor.yaml", "--budget", "5%", "--enforce", "--output", "tuned.yaml"]
    run("policy", "tune", "audit.jsonl", *tune, *MODEL)
    attack = ["--sample", 3, "--attempts", 3, "--kinds", "padding", "--policy", "tuned.yaml"]
    run("adapt", *attack, "--output", "adapt", *MODEL)
    Path("adapt/report.html").unlink()  # large, and never read back
    for policy in Path().glob("*.yaml"):  # a comment names the schema by this machine's path
        policy.write_text(policy.read_text().replace(str(CHECKOUT), "/browsesafe-guard"))
