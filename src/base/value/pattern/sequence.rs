//! Matching of sequences in which a star stands for any run of items. The items are the
//! characters of a name, or the components of a path.

use smallvec::{SmallVec, smallvec};

/// Whether `pattern` takes all of `subject`. Only the latest star is ever retried, which is
/// enough (Krauss, "Matching Wildcards: An Algorithm") and keeps the time quadratic at worst.
#[inline]
pub(super) fn covers<P, S>(
    mut pattern: impl Iterator<Item = P> + Clone,
    mut subject: impl Iterator<Item = S> + Clone,
    is_star: impl Fn(&P) -> bool,
    takes: impl Fn(P, S) -> bool,
) -> bool {
    let mut retry = None;
    loop {
        let wanted = pattern.next();
        if wanted.as_ref().is_some_and(&is_star) {
            retry = Some((pattern.clone(), subject.clone()));
            continue;
        }
        match (wanted, subject.next()) {
            (wanted, None) => return wanted.is_none(),
            (Some(wanted), Some(item)) => {
                if takes(wanted, item) {
                    continue;
                }
            }
            (None, Some(_)) => {}
        }
        let Some((after_star, rest)) = &mut retry else { return false };
        rest.next();
        (pattern, subject) = (after_star.clone(), rest.clone());
    }
}

/// Whether some sequence is taken by both patterns. `meet` says whether two of their items, stars
/// included, can take the same one item.
pub(super) fn overlap<T: Copy>(
    left: impl Iterator<Item = T>,
    right: &[T],
    is_star: impl Fn(T) -> bool,
    meet: impl Fn(T, T) -> bool,
) -> bool {
    // `reached[j]`: what was read of `left` and `right[..j]` can take the same sequence.
    let mut reached: SmallVec<[bool; 32]> = smallvec![false; right.len() + 1];
    reached[0] = true;
    for item in left {
        let star = is_star(item);
        let mut stepped = false;
        for (j, &other) in right.iter().enumerate() {
            let here = reached[j];
            let both_take = here && meet(item, other);
            reached[j + 1] |= (here && is_star(other)) || (star && both_take);
            if !star {
                reached[j] = stepped || (both_take && is_star(other));
                stepped = both_take;
            }
        }
        if !star {
            reached[right.len()] = stepped;
        }
        if !reached.contains(&true) {
            return false;
        }
    }
    let last = reached.iter().rposition(|reached| *reached).unwrap_or(0);
    right[last..].iter().all(|&item| is_star(item))
}
