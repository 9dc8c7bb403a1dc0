"""Time and memory of preparing, scoring and auditing, on made-up files of VQA-CP v2's size.

`python tests/benchmarks/files.py SCRATCH [SHARE ...]`. A share of 1 is the full size. Each command
runs in a process of its own, start-up included. Its memory is the peak resident size (Linux).
"""

import base64
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np

SIZES = {"train": 438_183, "test": 219_928}
IMAGES = 123_287
OPENINGS = [f"{a} {b}" for a in ("what", "is", "how", "are", "where") for b in "abcdefghijklm"]
REPORT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write_list(path, records):
    with path.open("w") as file:
        file.write("[")
        for i, record in enumerate(records):
            file.write("," * bool(i) + json.dumps(record))
        file.write("]")


def write_questions(folder, share, rng):
    first, images = 0, round(share * IMAGES)
    for part, size in SIZES.items():
        count = round(share * size)
        image = 1 + (first + np.arange(count)) % images
        ids = (1000 * image + (first + np.arange(count)) // images).tolist()
        kinds, words = rng.integers(65, size=count), rng.zipf(1.3, (count, 4)) % 15_000
        usual, rare = rng.zipf(1.5, (count, 1)) % 30_000, rng.zipf(1.2, (count, 10)) % 150_000
        given = np.where(rng.random((count, 10)) < 0.75, usual, rare)
        first += count

        texts = (
            " ".join([OPENINGS[k], *(f"w{w}" for w in row)])
            for k, row in zip(kinds, words, strict=True)
        )
        questions = (
            {"question_id": i, "image_id": i // 1000, "question": f"{t}?"}
            for i, t in zip(ids, texts, strict=True)
        )
        annotations = (
            {
                "question_id": i,
                "image_id": i // 1000,
                "question_type": OPENINGS[kind],
                "answer_type": ("yes/no", "number", "other")[kind % 3],
                "multiple_choice_answer": f"a{row[0]}",
                "answers": [
                    {"answer": f"a{a}", "answer_confidence": "yes", "answer_id": n + 1}
                    for n, a in enumerate(row.tolist())
                ],
            }
            for i, kind, row in zip(ids, kinds, given, strict=True)
        )
        write_list(folder / f"vqacp_v2_{part}_questions.json", questions)
        write_list(folder / f"vqacp_v2_{part}_annotations.json", annotations)
    for name, column in (("model", 0), ("blind", 1), ("other", 2)):
        answers = np.where(rng.random(count) < 0.5, given[:, column], rare[:, column])
        write_list(
            folder / f"{name}.json",
            ({"question_id": i, "answer": f"a{a}"} for i, a in zip(ids, answers, strict=True)),
        )


def write_features(folder, images, size, rng):
    features = (rng.random((36, size)) * (rng.random((36, size)) < 0.4)).astype("<f4")
    cells = b"\t".join(base64.b64encode(x.tobytes()) for x in (np.ones((36, 4), "<f4"), features))
    with (
        zipfile.ZipFile(
            folder / "trainval_36.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as archive,
        archive.open("trainval_resnet101_faster_rcnn_genome_36.tsv", "w", force_zip64=True) as file,
    ):
        for image in range(1, images + 1):
            file.write(b"%d\t640\t480\t36\t%s\r\n" % (image, cells))


def measure(title, folder, *arguments):
    started, environment = time.monotonic(), os.environ | {"VQALIB_HOME": str(folder / "home")}
    # Through a small process, since a child's peak would otherwise start from this one's.
    command = [sys.executable, "-c", REPORT_PEAK, sys.executable, "-m", "vqalib", *arguments]
    peak = int(subprocess.check_output(command, env=environment, cwd=folder))
    print(f"| {title} | {time.monotonic() - started:.1f} | {peak / 1e6:.2f} |", flush=True)


def measure_training(folder, limit=80):
    """The most memory of its own that GenB takes in its first steps, with 18 GB of features."""
    [file] = folder.glob("home/datasets/vqa-cp2/*/features.npy")
    images = len(np.load(file, mmap_mode="r"))
    file.unlink()
    np.lib.format.open_memmap(file, "w+", np.float16, (images, 36, 2048))  # zeros, taking no space
    options = ["--dataset=vqa-cp2", "--method=genb", "--preset=paper", "--device=cpu", "--out=run"]
    command, peak = [sys.executable, "-m", "vqalib", "train", *options], 0
    environment = os.environ | {"VQALIB_HOME": str(folder / "home")}
    with subprocess.Popen(command, env=environment, cwd=folder) as process:
        for _ in range(20 * limit):
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max(peak, int(status.split("RssAnon:")[1].split()[0]))
            time.sleep(0.05)
        process.kill()
    assert (folder / "run" / "checkpoint.safetensors").exists(), "Training had not begun."
    print(f"| `train`, `genb` under `paper`, mapped features left out | | {peak / 1e6:.2f} |")


def main(scratch, shares):
    rng, prepare = (
        np.random.default_rng(0),
        ["prepare", "vqa-cp2", "--source=.", "--set=glove=false"],
    )
    test = ["--annotations=vqacp_v2_test_annotations.json", "--predictions=model.json"]
    more = ["--questions=vqacp_v2_test_questions.json", "--train=vqacp_v2_train_annotations.json"]
    print("| | seconds | GB |")
    for share in shares:
        (folder := Path(scratch) / f"share-{share}").mkdir(parents=True)
        write_questions(folder, share, rng)
        write_features(folder, round(share * IMAGES), 4, rng)
        count, tested = (round(share * n) for n in (sum(SIZES.values()), SIZES["test"]))
        measure(f"`prepare vqa-cp2`, {count:,} questions", folder, *prepare)
        measure(f"`score`, {tested:,} predictions", folder, "score", *test)
        measure("`audit`, the same", folder, "audit", *test, "--out=report")
        others = ["--blind=blind.json", "--other=other.json"]
        measure(
            "`audit`, with every further file",
            folder,
            "audit",
            *test,
            *more,
            *others,
            "--out=report",
        )

        if share == 1:
            measure_training(folder)

        # The features at their real width, for a twentieth of those images and questions.
        shutil.rmtree(folder / "home")
        write_questions(folder, share / 20, rng)
        write_features(folder, images := round(share / 20 * IMAGES), 2048, rng)
        measure(f"`prepare`, {images:,} zipped images of 36 × 2,048", folder, *prepare)
        shutil.rmtree(folder)


if __name__ == "__main__":
    main(sys.argv[1], [float(share) for share in sys.argv[2:]] or [0.1, 1])
