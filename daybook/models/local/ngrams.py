"""Texts as TF-IDF vectors of hashed word and character n-grams.

Hashes keep ticket text out of a stored model. They are computed on arrays, for many texts at once, so that a worker
needs neither scikit-learn nor a Python loop over n-grams. A change to them needs a new `settings.FORMAT`.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from daybook.common.tickets import hash_text

Array = NDArray[Any]
Matrix = Any  # scipy's csr_array, which has no types

MAX_CHARS = 600
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # Thai to Chinese: a word a character
_WORD = re.compile(rf"[^\W{UNSPACED}]+|\S")
_NOT_LATIN = re.compile(r"[^\W\x00-\u024f\u1e00-\u1eff]")
_BITS = 29  # of a hash; the bit above them tells characters from words
_BUCKET_BITS = 13  # low bits, in which the hashes of one bucket differ
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SHARES = np.array([0.35, 0.65])  # of a vector's squared length: words, characters
CHUNK = 128  # texts at once, which bounds memory


def normalise(text: str) -> str:
    words = " ".join(text.split(maxsplit=MAX_CHARS)[:MAX_CHARS])[:MAX_CHARS]
    return unicodedata.normalize("NFKC", words).casefold()[:MAX_CHARS]


def family(text: str) -> int:
    """A hash shared by normalised texts that differ only in digits, punctuation and spacing."""
    return int.from_bytes(hash_text("".join(filter(str.isalpha, text)))[:7])


def script(text: str) -> int:
    """0 for a normalised text that is mostly in Latin letters, and 1 for any other."""
    if text.isascii():
        return 0
    others = len(_NOT_LATIN.findall(text))
    return int(3 * others > sum(map(str.isalpha, text)) - others)  # a Chinese character says as much as three letters


def _hash_ngrams(units: list[Array], sizes: range, kind: int) -> Array:
    """Each n-gram of each row of units, as its row in the high 32 bits and its hash in the low."""
    rows = np.repeat(np.arange(len(units)), [len(row) for row in units])
    flat = np.concatenate(units).astype(np.uint64)
    hashes, found = np.zeros(len(flat), np.uint64), []
    for size in range(1, sizes.stop):
        last = flat[size - 1 :]
        hashes = hashes[: len(last)]
        hashes = (hashes ^ (hashes >> np.uint64(32)) ^ last) * _HASH_MULTIPLIER
        if size in sizes:
            row = rows[: len(last)]
            ngrams = row << 32 | kind << _BITS | (hashes >> np.uint64(64 - _BITS)).astype(np.int64)
            found.append(ngrams[row == rows[size - 1 :]])
    return np.concatenate(found)


def _count(texts: Sequence[str]) -> Matrix:
    words = [np.array([crc32(word.encode()) for word in _WORD.findall(text)], np.uint32) for text in texts]
    characters = [np.frombuffer(f" {text} ".encode("utf-32-le"), "<u4") for text in texts]
    both = np.concatenate([_hash_ngrams(words, range(1, 3), 0), _hash_ngrams(characters, range(2, 6), 1)])
    ngrams, counts = np.unique(both, return_counts=True)
    starts = np.searchsorted(ngrams >> 32, np.arange(len(texts) + 1)).astype(np.int32)
    return sparse.csr_array((counts.astype(np.float32), ngrams.astype(np.int32), starts), (len(texts), 2 << _BITS))


def _chunks(texts: Sequence[str]) -> Iterable[Matrix]:
    return (_count(texts[start : start + CHUNK]) for start in range(0, len(texts), CHUNK))


class Vocabulary(NamedTuple):
    """The n-grams that a model knows. Its texts are normalised."""

    hashes: Array  # sorted
    idf: Array  # one more than the hashes: the last is that of an unknown n-gram

    @classmethod
    def learn(cls, texts: Sequence[str], limit: int) -> tuple["Vocabulary", Matrix]:
        """The texts' commonest n-grams, and their vectors."""
        chunks = list(_chunks(texts))
        hashes, document_counts = np.unique(np.concatenate([chunk.indices for chunk in chunks]), return_counts=True)
        kept = np.sort(np.argsort(-document_counts, kind="stable")[:limit])
        idf = np.sqrt(1 + np.log((1 + len(texts)) / (1 + np.append(document_counts[kept], 1))))
        learned = cls(hashes[kept], idf.astype(np.float32))
        return learned, sparse.vstack([learned._tf_idf(chunk) for chunk in chunks], format="csr")

    def vectors(self, texts: Sequence[str]) -> Matrix:
        return sparse.vstack([self._tf_idf(chunk) for chunk in _chunks(texts)], format="csr")

    def _tf_idf(self, counts: Matrix) -> Matrix:
        size, known = counts.shape[0], len(self.hashes)
        columns = self._columns(counts.indices)
        values = (1 + np.log(counts.data)) * self.idf[columns]
        # Unknown n-grams count towards the length of 1, so that an unfamiliar text scores low everywhere.
        part = 2 * np.repeat(np.arange(size), np.diff(counts.indptr)) + (counts.indices >> _BITS)
        values /= np.sqrt(np.bincount(part, values**2, 2 * size) / np.tile(_SHARES, size))[part]
        return sparse.csr_array((values, columns, counts.indptr), (size, known + 1))[:, :known]

    def _columns(self, ngrams: Array) -> Array:
        """Each one's place among the hashes, or the place after them. Its leading bits spare most a binary search."""
        before = np.bincount((self.hashes >> _BUCKET_BITS) + 1, minlength=(2 << _BITS >> _BUCKET_BITS) + 1).cumsum()
        columns: Array = before.astype(np.int32).take(ngrams >> _BUCKET_BITS)
        further = np.flatnonzero(self.hashes.take(columns, mode="clip") < ngrams)
        columns[further] = np.searchsorted(self.hashes, ngrams[further])
        columns[self.hashes.take(columns, mode="clip") != ngrams] = len(self.hashes)
        return columns
