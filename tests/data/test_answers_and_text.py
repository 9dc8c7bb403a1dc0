from itertools import combinations

import pytest

from vqalib.data.answers import majority, normalise, soft_score
from vqalib.data.text import MASK, PAD, Vocabulary, tokenize, words_of


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("Two dogs.", "2 dogs"),
        ("\tThe  cat\n", "cat"),
        ("None", "0"),
        ("1,000", "1000"),
        ("3.5", "3.5"),
        ("12:30", "12:30"),
        ("t-shirt", "t shirt"),
        ("red, white,blue", "red whiteblue"),  # one comma touches a space, so all are deleted
        ("dont know", "don't know"),
        ("shed", "shed"),
        ("were", "were"),
        ("im", "im"),
        ("somebody'd", "somebodyd"),
        ("." * 33, "."),
    ],
)
def test_normalise(raw, expected):
    assert normalise(raw) == expected


def test_soft_scores_are_the_benchmarks():
    assert [soft_score(n) for n in range(6)] == pytest.approx([0, 0.3, 0.6, 0.9, 1, 1])


@pytest.mark.parametrize("people", range(4, 12))
def test_soft_score_is_the_mean_over_leaving_one_out(people):
    for matches in range(people + 1):
        votes = [True] * matches + [False] * (people - matches)
        each = [min(1, sum(rest) / 3) for rest in combinations(votes, people - 1)]
        assert soft_score(matches, people) == pytest.approx(sum(each) / people)


@pytest.mark.parametrize("people", [1, 2, 3])
def test_agreeing_with_all_of_a_few_people_earns_full_marks(people):
    assert (soft_score(people, people), soft_score(0, people)) == (1, 0)


def test_majority_counts_normalised_answers():
    assert majority(["3", "3", "two", "2", "Two."]) == "2"


def test_tokenize():
    words = tokenize("Isn't the man's T-shirt \"red\", at $5?")
    assert words == ["is", "not", "the", "man", "'s", "t", "shirt", "red", "at", "dollar", "5"]


def test_unknown_words_are_masked_and_nothing_is_cut_unasked():
    vocabulary = Vocabulary(words_of(["a b"]))
    assert vocabulary.encode(["b zebra a", "a"]).tolist() == [[3, MASK, 2], [2, PAD, PAD]]
    assert vocabulary.encode(["a " * 40]).shape == (1, 40)
    assert vocabulary.encode(["a " * 40], max_words=14).shape == (1, 14)
