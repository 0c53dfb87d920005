//! Writes and reads a header. The symbolic links of a large workspace do not fit in its frame, and follow it in their own.

use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

use crate::frame::{self, FrameReader, FrameWriter};
use crate::{Header, ReadError, Text, json, limits};

/// The bytes of paths in one frame. JSON may spend six bytes on each.
const LINK_BYTES: usize = 2 * limits::MIB;

/// What the header's JSON says beside the [`Header`].
#[derive(Deserialize)]
struct Layout {
    #[serde(default)]
    link_frames: usize,
}

#[derive(Serialize)]
struct First<'a> {
    #[serde(flatten)]
    header: &'a Header,
    #[serde(skip_serializing_if = "Option::is_none")]
    link_frames: Option<usize>,
}

/// The bodies of a header's frames, each checked as a reader would check it.
pub(crate) struct HeaderFrames {
    first: Vec<u8>,
    links: Vec<Vec<u8>>,
}

impl HeaderFrames {
    /// Takes the links out of `header`.
    pub(crate) fn new(header: &mut Header) -> Result<Self, ReadError> {
        let mut parts: Vec<Vec<(Text, Text)>> = vec![Vec::new()];
        let mut bytes = 0;
        for link in std::mem::take(&mut header.links) {
            let size = link.0.len() + link.1.len() + 8;
            if bytes + size > LINK_BYTES {
                parts.push(Vec::new());
                bytes = 0;
            }
            bytes += size;
            parts.last_mut().expect("there is a first part").push(link);
        }
        header.links = parts.remove(0);
        let link_frames = Some(check_count(parts.len())?).filter(|count| *count > 0);
        let first = First {
            header,
            link_frames,
        };
        let first = serde_json::to_vec(&first).map_err(io::Error::from)?;
        json::parse::<Header>("the header", &first)?;
        let links = parts.iter().map(serde_json::to_vec);
        let links = links.collect::<Result<_, _>>().map_err(io::Error::from)?;
        Ok(Self { first, links })
    }

    pub(crate) fn write(&self, frames: &mut FrameWriter<impl Write>) -> io::Result<()> {
        frames.write(frame::HEADER, &self.first)?;
        let mut links = self.links.iter();
        links.try_for_each(|plain| frames.write(frame::LINKS, plain))
    }
}

/// Parses the first frame, which is in `plain`, and reads the frames of links that it announces.
pub(crate) fn read(
    frames: &mut FrameReader<impl Read>,
    mut plain: Vec<u8>,
) -> Result<Header, ReadError> {
    let mut header: Header = json::parse("the header", &plain)?;
    let Layout { link_frames } = json::parse("the header", &plain)?;
    for _ in 0..check_count(link_frames)? {
        match frames.next(&mut plain)? {
            None => return Err(ReadError::NoHeader),
            Some(frame::LINKS) => header
                .links
                .extend(json::parse::<Vec<_>>("a list of links", &plain)?),
            Some(_) => return Err(ReadError::malformed("a frame of links is missing")),
        }
    }
    Ok(header)
}

fn check_count(frames: usize) -> Result<usize, ReadError> {
    match frames {
        0..=limits::LINK_FRAMES => Ok(frames),
        _ => Err(ReadError::malformed(format!(
            "the header has more than {} frames of links",
            limits::LINK_FRAMES
        ))),
    }
}
