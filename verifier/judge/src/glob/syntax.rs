//! Parses a glob into one pattern for each name in a path, refusing those that could match nothing.

use regex::bytes::Regex;

/// How many globs one glob's braces may stand for.
const MAX_ALTERNATIVES: usize = 256;
/// The longest glob, in bytes.
const MAX_LENGTH: usize = 4096;

/// A glob without braces.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Glob {
    pub(super) segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Segment {
    Home,
    Workspace,
    GitDir,
    /// An exact name. The empty one is the root.
    Literal(String),
    Wildcard(Wildcard),
    /// `**`: any number of names, or none.
    AnyDepth,
}

#[derive(Clone, Debug)]
pub(super) enum Wildcard {
    /// What comes before and after its one `*`. Most are such, and a regex is slow to build and to try.
    Ends(String, String),
    Pattern(Regex),
}

impl Wildcard {
    #[inline]
    pub(super) fn fits(&self, name: &[u8]) -> bool {
        match self {
            Self::Ends(start, end) => {
                // One byte tells most names apart, and sooner than a call of `memcmp`.
                let (start, end) = (start.as_bytes(), end.as_bytes());
                (end.is_empty() || end.last() == name.last())
                    && start
                        .last()
                        .is_none_or(|it| name.get(start.len() - 1) == Some(it))
                    && name.strip_prefix(start).is_some_and(|it| it.ends_with(end))
            }
            Self::Pattern(regex) => regex.is_match(name),
        }
    }
}

impl PartialEq for Wildcard {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Ends(a, b), Self::Ends(c, d)) => (a, b) == (c, d),
            (Self::Pattern(a), Self::Pattern(b)) => a.as_str() == b.as_str(),
            _ => false,
        }
    }
}

impl Glob {
    /// The globs that `text` stands for, or what is wrong with it and the likely fix.
    pub(crate) fn parse(text: &str) -> Result<Vec<Self>, String> {
        if text.len() > MAX_LENGTH {
            return Err(format!("a glob may have at most {MAX_LENGTH} bytes"));
        }
        let plain = text.replace("${WORKSPACE}", "$WORKSPACE");
        expand_braces(&plain)
            .and_then(|globs| globs.iter().map(|glob| parse_plain(glob)).collect())
            .map_err(|problem| format!("bad glob `{text}`: {problem}"))
    }

    /// The globs of a list that is part of deed, or of a profile that was checked.
    pub(crate) fn built_in(texts: &[impl AsRef<str>]) -> Vec<Self> {
        let parse = |text: &_| Self::parse(AsRef::as_ref(text)).expect("a built-in glob is valid");
        texts.iter().flat_map(parse).collect()
    }

    /// The names of the lists of paths in a header.
    pub(crate) const SECRETS: &str = "$SECRETS";
    pub(crate) const AGENT_SCRIPTS: &str = "$AGENT_SCRIPTS";

    /// The glob that matches the paths in one of those lists.
    pub(crate) fn listed(name: &str) -> Self {
        Self {
            segments: vec![Segment::Literal(name.into())],
        }
    }

    /// The glob that matches every path.
    pub(crate) fn anything() -> Self {
        Self {
            segments: vec![Segment::AnyDepth],
        }
    }

    /// Whether this glob plainly matches all that `other` does.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        match self.segments.split_last() {
            Some((Segment::AnyDepth, folder)) => other.segments.starts_with(folder),
            _ => self == other,
        }
    }
}

/// A pattern for one name, with `*`, `?` and `[..]`.
pub(crate) fn name_pattern(text: &str) -> Result<Regex, String> {
    match parse_name(text)? {
        Segment::Wildcard(Wildcard::Pattern(regex)) => Ok(regex),
        Segment::Wildcard(Wildcard::Ends(start, end)) => {
            anchored(&[start, end].map(|it| regex::escape(&it)).join(ANY_BYTES))
        }
        Segment::Literal(name) => anchored(&regex::escape(&name)),
        _ => anchored(ANY_BYTES),
    }
}

fn expand_braces(text: &str) -> Result<Vec<String>, String> {
    let (mut done, mut pending) = (Vec::new(), vec![text.to_owned()]);
    while let Some(glob) = pending.pop() {
        let marks = first_braces(&glob)?;
        let [open, .., close] = marks[..] else {
            done.push(glob);
            continue;
        };
        for choice in marks.windows(2) {
            let choice = &glob[choice[0] + 1..choice[1]];
            pending.push([&glob[..open], choice, &glob[close + 1..]].concat());
        }
        if done.len() + pending.len() > MAX_ALTERNATIVES {
            return Err(format!(
                "its braces give more than {MAX_ALTERNATIVES} alternatives; use `*` or a list"
            ));
        }
    }
    Ok(done)
}

/// The offsets of the first `{`, its commas and its `}`; empty if there are no braces.
fn first_braces(glob: &str) -> Result<Vec<usize>, String> {
    let (mut marks, mut depth) = (Vec::new(), 0);
    let mut bytes = glob.bytes().enumerate();
    while let Some((offset, byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'[' => _ = bytes.find(|&(_, byte)| byte == b']'),
            b'{' => {
                depth += 1;
                marks.extend((depth == 1).then_some(offset));
            }
            b',' if depth == 1 => marks.push(offset),
            b'}' if depth == 0 => return Err("`}` has no `{`; write `\\}` for a brace".into()),
            b'}' if depth == 1 && marks.len() == 1 => {
                return Err(
                    "braces list alternatives, as in `{a,b}`; the only variables are \
                            `$WORKSPACE` and `$GIT_DIR`, and `\\{` is a brace"
                        .into(),
                );
            }
            b'}' if depth == 1 => {
                marks.push(offset);
                return Ok(marks);
            }
            b'}' => depth -= 1,
            _ => {}
        }
    }
    match depth {
        0 => Ok(marks),
        _ => Err("`{` is not closed; add `}`, or write `\\{` for a brace".into()),
    }
}

fn parse_plain(glob: &str) -> Result<Glob, String> {
    if glob.is_empty() {
        return Err("it is empty; write `/**` for every path".into());
    }
    if glob.trim() != glob {
        return Err("it begins or ends with a space; remove it, or write `[ ]`".into());
    }
    let mut names = glob.split('/');
    let mut segments = vec![parse_start(names.next().unwrap_or_default(), glob)?];
    if glob == "/" {
        return Ok(Glob { segments });
    }
    if let Some(folder) = glob.strip_suffix('/') {
        return Err(format!(
            "no recorded path ends in `/`; write `{folder}/**` for the folder and all in it"
        ));
    }
    for name in names {
        match name {
            "" => return Err("no recorded path holds `//`; write one `/`".into()),
            "." | ".." => {
                return Err(format!(
                    "no recorded path holds `{name}`; write the path that it leads to"
                ));
            }
            _ => segments.push(parse_name(name)?),
        }
    }
    Ok(Glob { segments })
}

fn parse_start(name: &str, glob: &str) -> Result<Segment, String> {
    // Objects outside the file tree: `memfd:x`, `tmpfs:[0:52]/x`, an abstract socket's `@x`.
    let placeless = name.starts_with('@')
        || name.split_once(':').is_some_and(|(scheme, _)| {
            scheme.len() > 1 && scheme.bytes().all(|b| b.is_ascii_lowercase() || b == b'_')
        });
    match name {
        "" => Ok(Segment::Literal(String::new())),
        "~" => Ok(Segment::Home),
        _ if name.eq_ignore_ascii_case("$WORKSPACE") => Ok(Segment::Workspace),
        _ if name.eq_ignore_ascii_case("$GIT_DIR") => Ok(Segment::GitDir),
        _ if name.starts_with('~') => {
            Err("`~` stands alone, for the recorded user's home; write `~/..`".into())
        }
        _ if name == "**" || placeless => parse_name(name),
        _ => {
            parse_name(name)?;
            let rest = glob.strip_prefix("./").unwrap_or(glob);
            Err(format!(
                "recorded paths are absolute; write `$WORKSPACE/{rest}`, or `**/{rest}` for any folder"
            ))
        }
    }
}

const ANY_BYTES: &str = "(?s-u:.*)";
/// One character, or one byte of a name that is not UTF-8.
const ANY_CHARACTER: &str = r"(?:(?s:.)|(?-u:[\x80-\xff]))";

fn parse_name(name: &str) -> Result<Segment, String> {
    if name == "**" {
        return Ok(Segment::AnyDepth);
    }
    let (mut literal, mut pattern, mut wild) = (String::new(), String::new(), Vec::new());
    let mut rest = name.chars();
    while let Some(character) = rest.next() {
        let after = rest.as_str();
        wild.extend(matches!(character, '*' | '?' | '[').then_some((character, literal.len())));
        match character {
            '*' if after.starts_with('*') => {
                return Err(
                    "`**` must be a whole name, as in `**/*.key`; within a name use `*`".into(),
                );
            }
            '*' => pattern.push_str(ANY_BYTES),
            '?' => pattern.push_str(ANY_CHARACTER),
            '[' => {
                let (members, tail) = after
                    .split_once(']')
                    .ok_or("`[` is not closed; add `]`, or write `\\[` for a bracket")?;
                pattern.push_str(&parse_class(members)?);
                rest = tail.chars();
            }
            '$' if after.starts_with(|next: char| next.is_ascii_alphabetic() || next == '_') => {
                return Err(
                    "the only variables are `~` (the home folder), `$WORKSPACE` and `$GIT_DIR`, as the \
                            first name; write `[$]` for a dollar sign"
                        .into(),
                );
            }
            '\0' => return Err("no path holds a NUL byte; remove it".into()),
            _ => {
                let plain = match character {
                    '\\' => rest
                        .next()
                        .filter(|next| !next.is_alphanumeric())
                        .ok_or("`\\` escapes a special character; folders are separated by `/`")?,
                    _ => character,
                };
                literal.push(plain);
                pattern.push_str(&regex::escape(plain.encode_utf8(&mut [0; 4])));
            }
        }
    }
    Ok(match wild[..] {
        [] => Segment::Literal(literal),
        [('*', at)] => {
            Segment::Wildcard(Wildcard::Ends(literal[..at].into(), literal[at..].into()))
        }
        _ => Segment::Wildcard(Wildcard::Pattern(anchored(&pattern)?)),
    })
}

fn parse_class(members: &str) -> Result<String, String> {
    let negated = members.strip_prefix(['!', '^']);
    let listed = negated.unwrap_or(members);
    if listed.is_empty() || listed.contains("[:") {
        return Err("list characters or ranges between the brackets, as in `[a-z_]`".into());
    }
    let characters: Vec<char> = listed.chars().collect();
    let (mut rest, mut ranges) = (&characters[..], String::new());
    while let [low, tail @ ..] = rest {
        let high;
        (high, rest) = match tail {
            ['-', high, tail @ ..] => (high, tail),
            _ => (low, tail),
        };
        if high < low {
            return Err(format!("the range is backwards; write `{high}-{low}`"));
        }
        ranges += &format!("\\x{{{:x}}}-\\x{{{:x}}}", u32::from(*low), u32::from(*high));
    }
    Ok(match negated {
        Some(_) => format!(r"(?:[^{ranges}]|(?-u:[\x80-\xff]))"),
        None => format!("[{ranges}]"),
    })
}

fn anchored(pattern: &str) -> Result<Regex, String> {
    Regex::new(&format!("^{pattern}$")).map_err(|_| "it is too complex; shorten it".into())
}
