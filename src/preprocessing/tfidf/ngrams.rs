//! Numbers the n-grams of a token sequence in lexicographic order, one length at a time and without hashing.

use std::ops::Range;

/// In a sequence of tokens, the end of a document. In one of terms, a position at which none starts.
pub(super) const NO_TERM: u32 = u32::MAX;

/// A term of several tokens.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ngram {
    /// The term without its last token.
    pub prefix: u32,
    pub last_token: u32,
}

/// Extends the term `prefixes[p]` at each position `p` by `next_tokens[p]`. Returns the distinct n-grams, ascending,
/// and the index of the one at each position.
///
/// The prefixes are in `prefix_range`, and the n-grams are numbered from its end.
pub(super) fn extend_terms(prefixes: &[u32], next_tokens: &[u32], prefix_range: Range<u32>) -> (Vec<Ngram>, Vec<u32>) {
    let iter_extensible = || {
        let positions = (0u64..).zip(prefixes.iter().zip(next_tokens));
        positions
            .filter(|(_, (prefix, token))| **prefix != NO_TERM && **token != NO_TERM)
            .map(|(position, (&prefix, &token))| ((prefix - prefix_range.start) as usize, token, position))
    };
    // A counting sort by prefix. Each entry is the size of a bucket, then its start, and finally its end.
    let mut bucket_ends = vec![0u32; prefix_range.len()];
    for (bucket, ..) in iter_extensible() {
        bucket_ends[bucket] += 1;
    }
    let mut occurrence_count = 0;
    for end in &mut bucket_ends {
        occurrence_count += std::mem::replace(end, occurrence_count);
    }
    // The token in the high half, and the position in the low half.
    let mut occurrences = vec![0u64; occurrence_count as usize];
    for (bucket, token, position) in iter_extensible() {
        occurrences[bucket_ends[bucket] as usize] = u64::from(token) << 32 | position;
        bucket_ends[bucket] += 1;
    }

    let mut ngrams: Vec<Ngram> = Vec::new();
    let mut terms = vec![NO_TERM; prefixes.len()];
    let mut bucket_start = 0;
    for (prefix, bucket_end) in prefix_range.clone().zip(bucket_ends) {
        let bucket = &mut occurrences[bucket_start..bucket_end as usize];
        bucket.sort_unstable_by_key(|occurrence| (occurrence >> 32) as u32);
        for &occurrence in &*bucket {
            let ngram = Ngram { prefix, last_token: (occurrence >> 32) as u32 };
            if ngrams.last() != Some(&ngram) {
                ngrams.push(ngram);
            }
            terms[occurrence as u32 as usize] = prefix_range.end + ngrams.len() as u32 - 1;
        }
        bucket_start = bucket_end as usize;
    }
    (ngrams, terms)
}
