//! Wildcard algorithms over sequences, in which a *star* stands for any run of items.
//!
//! They serve at two levels. In a name, the items are characters and the star is `*`. In a path,
//! the items are components and the star is `**`.

use smallvec::{SmallVec, smallvec};

/// Whether `pattern` matches the whole of `input`.
///
/// A star first matches nothing. After a mismatch, the latest star takes one more item and matching
/// resumes from there. An earlier star never needs to be retried, because the latest star can take
/// whatever the earlier one would have taken (Krauss, "Matching Wildcards: An Algorithm"). So the
/// time is quadratic at worst.
#[inline]
pub(super) fn matches<P, I>(
    mut pattern: impl Iterator<Item = P> + Clone,
    mut input: impl Iterator<Item = I> + Clone,
    is_star: impl Fn(&P) -> bool,
    item_matches: impl Fn(P, I) -> bool,
) -> bool {
    // The positions in the pattern and in the input just after the latest star.
    let mut retry_point = None;

    loop {
        let expected = pattern.next();
        if expected.as_ref().is_some_and(&is_star) {
            retry_point = Some((pattern.clone(), input.clone()));
            continue;
        }

        let Some(item) = input.next() else { return expected.is_none() };
        if expected.is_some_and(|expected| item_matches(expected, item)) {
            continue;
        }

        let Some((pattern_after_star, input_after_star)) = &mut retry_point else { return false };
        input_after_star.next();
        pattern = pattern_after_star.clone();
        input = input_after_star.clone();
    }
}

/// Whether some sequence matches both patterns, as `ab` matches both `a*` and `*b`.
///
/// `can_match_same` says whether two items of the patterns, stars included, can match one and the
/// same item of a sequence.
///
/// The algorithm is dynamic programming, like that for edit distance, with one row kept at a time.
/// `reachable[j]` says that some sequence takes the left pattern up to its current item, and the
/// right pattern up to its item `j`.
pub(super) fn overlaps<T: Copy>(
    left: impl Iterator<Item = T>,
    right: &[T],
    is_star: impl Fn(T) -> bool,
    can_match_same: impl Fn(T, T) -> bool,
) -> bool {
    let mut reachable: SmallVec<[bool; 32]> = smallvec![false; right.len() + 1];
    reachable[0] = true;

    for left_item in left {
        let left_is_star = is_star(left_item);
        // Whether `left_item` and the previous right item matched together, so both advance.
        let mut both_advanced = false;

        for (j, &right_item) in right.iter().enumerate() {
            let is_reachable = reachable[j];
            let both_match = is_reachable && can_match_same(left_item, right_item);

            // Only the right pattern advances: its star is done, or the left star takes its item.
            reachable[j + 1] |=
                (is_reachable && is_star(right_item)) || (left_is_star && both_match);

            // A left star may match nothing, so it keeps the row. Any other left item must be
            // matched, by the previous right item or by a right star that stays where it is.
            if !left_is_star {
                reachable[j] = both_advanced || (both_match && is_star(right_item));
                both_advanced = both_match;
            }
        }
        if !left_is_star {
            reachable[right.len()] = both_advanced;
        }

        if !reachable.contains(&true) {
            return false;
        }
    }

    // The left pattern is used up, so what remains of the right one must match nothing.
    let furthest = reachable.iter().rposition(|is_reachable| *is_reachable).unwrap_or(0);
    right[furthest..].iter().all(|&item| is_star(item))
}
