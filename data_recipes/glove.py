"""GloVe's word vectors, for the words that a dataset has."""

from itertools import chain

import numpy as np
import pandas as pd

from data_recipes.files import Found
from data_recipes.sources import Official
from vqalib.data.answers import majority, rules_of
from vqalib.data.prepared import Contents
from vqalib.data.text import words_of
from vqalib.errors import VqalibError

GLOVE = Official("glove.6B.300d.txt", "http://nlp.stanford.edu/data/glove.6B.zip")


def with_glove(contents: Contents, file: Found | None) -> Contents:
    if file is None:
        return contents
    questions = contents.questions
    answers = map(majority, questions["answers"], rules_of(questions))
    wanted = set(words_of(chain(questions["question"], answers, *contents.images["labels"])))
    vectors, size = {}, None
    with file.open() as lines:
        for number, line in enumerate(filter(bytes.strip, lines), start=1):
            size = size or line.count(b" ")
            try:
                word, _, numbers = line.decode().rstrip().partition(" ")
                if numbers.count(" ") + 1 != size:
                    raise ValueError(f"not {size} numbers")
                if word in wanted:
                    vectors[word] = np.array(numbers.split(" "), np.float32)
            except ValueError as error:
                raise VqalibError(
                    f"{file}, line {number} is cut short or damaged ({error})."
                ) from error
    if not vectors:
        raise VqalibError(f"{file} has a vector for none of the dataset's words.")
    contents.word_vectors = pd.DataFrame(np.stack(list(vectors.values())), list(vectors))
    return contents
