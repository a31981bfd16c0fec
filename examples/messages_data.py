"""Prints simulated short messages as CSV, of which 13% are spam. The optional argument is the number of messages.

Word frequencies follow Zipf's law: common English words, then a long tail of invented ones. Some words tend to follow
others, and each class prefers a few words and word pairs.
"""

import csv
import itertools
import random
import sys

DEFAULT_MESSAGE_COUNT = 5600
SPAM_FRACTION = 0.13
VOCABULARY_SIZE = 30_000
ZIPF_EXPONENT = 1.2
COLLOCATION_PROBABILITY = 0.3
TOPIC_PROBABILITY = 0.2
OTHER_TOPIC_PROBABILITY = 0.015

COMMON_WORDS = (
    "to you i the a and in is me my it for your of that have on now are can so but not or we do get at be if with just no "
    "this will how up when from go what all out know like good then come its am only time day there want need"
)
TOPICS = {
    "ham": "sorry,later,home,lunch,tonight,love,going,meeting,thanks,ok,call me,free tonight,i'm on,see you,text me",
    "spam": "prize,claim,win,cash,urgent,offer,voucher,ringtone,£500,stop,call now,free entry,you won,text back,reply yes",
}


def create_vocabulary(rng: random.Random) -> list[str]:
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    words = dict.fromkeys(COMMON_WORDS.split())
    while len(words) < VOCABULARY_SIZE:
        words["".join(rng.choices(syllables, k=rng.randint(2, 4)))] = None
    return list(words)


def main() -> None:
    message_count = int(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_MESSAGE_COUNT
    rng = random.Random(1)
    vocabulary = create_vocabulary(rng)
    cumulative_weights = list(itertools.accumulate((rank + 4) ** -ZIPF_EXPONENT for rank in range(VOCABULARY_SIZE)))

    def draw_words(count: int) -> list[str]:
        return rng.choices(vocabulary, cum_weights=cumulative_weights, k=count)

    successors = dict(zip(vocabulary, draw_words(VOCABULARY_SIZE), strict=True))
    topics = {label: phrases.split(",") for label, phrases in TOPICS.items()}

    def write_message(label: str, other_label: str) -> str:
        words: list[str] = []
        for word in draw_words(2 + int(rng.gammavariate(2.0, 5.5))):
            draw = rng.random()
            if draw < TOPIC_PROBABILITY:
                words.append(rng.choice(topics[other_label if draw < OTHER_TOPIC_PROBABILITY else label]))
            elif words and rng.random() < COLLOCATION_PROBABILITY:
                words.append(successors.get(words[-1], word))
            else:
                words.append(word)
        return " ".join(word + rng.choice(",.!?") * (rng.random() < 0.12) for word in words).capitalize()

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["message", "label"])
    for _ in range(message_count):
        label, other_label = ("spam", "ham") if rng.random() < SPAM_FRACTION else ("ham", "spam")
        writer.writerow([write_message(label, other_label), label])


if __name__ == "__main__":
    main()
