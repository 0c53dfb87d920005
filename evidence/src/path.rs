//! Splits and joins the sandbox's paths, which are Linux paths on whatever system they are read.

/// Where `path` leads from the folder `base`, if there is no symbolic link on the way. The result has
/// no `.` or `..`. A leading `/` of `path` is ignored, so give the root as `base` for such a path.
pub fn join(base: &[u8], path: &[u8]) -> Vec<u8> {
    join_following(base, path, |_, _| None)
}

/// Where the symbolic link at `link`, whose text is `text`, leads if there is no other on the way.
pub fn link_target(link: &[u8], text: &[u8]) -> Vec<u8> {
    match text {
        [b'/', ..] => join(b"/", text),
        _ => join(&join(link, b".."), text),
    }
}

/// [`join`], through links. `follow` is given each path on the way and whether it is the last. If that
/// is a link, it gives the path that the link leads to.
pub fn join_following(
    base: &[u8],
    path: &[u8],
    mut follow: impl FnMut(&[u8], bool) -> Option<Vec<u8>>,
) -> Vec<u8> {
    let mut joined = base.to_vec();
    let names = path.split(|&byte| byte == b'/');
    let mut names = names.filter(|it| !matches!(*it, b"" | b".")).peekable();
    loop {
        joined.pop_if(|last| *last == b'/');
        match names.next() {
            None if joined.is_empty() => return b"/".into(),
            None => return joined,
            Some(b"..") => {
                let slash = joined.iter().rposition(|&byte| byte == b'/');
                joined.truncate(slash.unwrap_or(joined.len()));
            }
            Some(name) => {
                joined.push(b'/');
                joined.extend(name);
                joined = follow(&joined, names.peek().is_none()).unwrap_or(joined);
            }
        }
    }
}

/// The names in a path. An absolute path begins with an empty one, which stands for the root.
pub fn components(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let names = path.split(|&byte| byte == b'/').enumerate();
    names.filter_map(|(index, name)| (index == 0 || !name.is_empty()).then_some(name))
}

/// What follows the last `/` of a path.
pub fn last_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// The folders that hold `path`, outermost first, without the root.
pub fn parents(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    (1..path.len()).filter_map(|end| (path[end] == b'/').then_some(&path[..end]))
}

/// What follows `folder` in `path`, if `path` is that folder or lies below it.
pub fn within<'a>(path: &'a [u8], folder: &[u8]) -> Option<&'a [u8]> {
    let rest = path.strip_prefix(folder.strip_suffix(b"/").unwrap_or(folder))?;
    matches!(rest.first(), None | Some(b'/')).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_are_resolved_and_never_climb_above_the_root() {
        for (base, path, joined) in [
            ("/a/b", "../c/./d//", "/a/c/d"),
            ("/a", "../../..", "/"),
            ("/", "/a/../b", "/b"),
            ("/a/", "", "/a"),
            ("/a", "..b/...", "/a/..b/..."),
            ("tmpfs:/a", "../../b", "tmpfs:/b"),
        ] {
            assert_eq!(join(base.as_bytes(), path.as_bytes()), joined.as_bytes());
        }
    }

    #[test]
    fn two_dots_after_a_link_leave_the_folder_that_it_leads_to() {
        let follow = |path: &[u8], _| (path == b"/link").then(|| b"/x/y".to_vec());
        assert_eq!(join_following(b"/", b"link/../z", follow), b"/x/z");
    }
}
