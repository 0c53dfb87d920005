//! Git's binary patch: a file's whole content, in zlib's framing and git's base 85.

use std::io::{self, Write};

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// The most bytes that one line's length letter can count.
const LINE_BYTES: usize = 52;

/// A side that is `None` does not exist. The second literal is for `git apply --reverse`.
pub(super) fn write(
    out: &mut impl Write,
    old: Option<&[u8]>,
    new: Option<&[u8]>,
) -> io::Result<()> {
    writeln!(out, "index {}..{}\nGIT binary patch", id(old), id(new))?;
    for side in [new, old].map(Option::unwrap_or_default) {
        writeln!(out, "literal {}", side.len())?;
        for line in zlib(side).chunks(LINE_BYTES) {
            out.write_all(&base85(line))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn id(blob: Option<&[u8]>) -> String {
    blob.map_or("0".repeat(40), |bytes| {
        let mut hash = sha1_smol::Sha1::from(format!("blob {}\0", bytes.len()));
        hash.update(bytes);
        hash.digest().to_string()
    })
}

/// RFC 1950 around stored blocks: the files are small, so nothing is compressed.
fn zlib(bytes: &[u8]) -> Vec<u8> {
    let mut stream = vec![0x78, 0x01];
    let blocks = bytes.chunks(u16::MAX.into()).map(|block| (false, block));
    for (is_last, block) in blocks.chain([(true, &[][..])]) {
        let length = block.len() as u16;
        stream.push(is_last.into());
        stream.extend([length, !length].map(u16::to_le_bytes).as_flattened());
        stream.extend(block);
    }
    let (low, high) = bytes.iter().fold((1, 0), |(low, high), &byte| {
        let low = (low + u32::from(byte)) % 65521;
        (low, (high + low) % 65521)
    });
    stream.extend((high << 16 | low).to_be_bytes());
    stream
}

fn base85(bytes: &[u8]) -> Vec<u8> {
    // The length is a letter, from `A` for 1 to `z` for 52.
    let mut line = vec![DIGITS[9 + bytes.len()]];
    for group in bytes.chunks(4) {
        let mut word = [0; 4];
        word[..group.len()].copy_from_slice(group);
        let word = u32::from_be_bytes(word);
        line.extend([4, 3, 2, 1, 0].map(|place| DIGITS[(word / 85_u32.pow(place) % 85) as usize]));
    }
    line.push(b'\n');
    line
}
