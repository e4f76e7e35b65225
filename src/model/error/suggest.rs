//! Finding the name that the user probably meant.

/// Returns the candidate closest to `name`, if it is close enough to be a slip of the keyboard.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |text: &str| text.to_lowercase().replace('-', "_");
    let folded = fold(name);
    let allowed = (folded.chars().count() / 3).min(3);
    candidates
        .into_iter()
        .filter(|candidate| *candidate != name && candidate.len().abs_diff(name.len()) <= 4)
        .filter(|candidate| candidate.len() <= 200)
        .map(|candidate| (strsim::osa_distance(&folded, &fold(candidate)), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Returns a hint that offers the nearest candidate, or else lists them.
pub fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 40;
    let candidates: Vec<&str> = candidates.into_iter().collect();
    match nearest(name, candidates.iter().copied()) {
        Some(candidate) => format!("did you mean `{candidate}`?"),
        None if candidates.is_empty() => "there are none to choose from".to_owned(),
        None if candidates.len() > LISTED => format!("choose from: {}, …", candidates[..LISTED].join(", ")),
        None => format!("choose from: {}", candidates.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offers_slips_but_not_other_short_names() {
        assert_eq!(nearest("comand", ["command", "name"]), Some("command"));
        assert_eq!(nearest("Node-Fraction", ["node_fraction"]), Some("node_fraction"));
        assert_eq!(nearest("LR", ["lr"]), Some("lr"));
        assert_eq!(nearest("wd", ["lr", "w"]), None);
    }
}
