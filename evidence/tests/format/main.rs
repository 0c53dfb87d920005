//! Tests of the format, through the public API and the documented bytes alone.

mod forged;
mod generate;
mod keys;
mod round_trip;
mod second_reader;
mod tampering;

use deed_evidence::{Header, Key, PublicKey, ReadError, Reader, Record, Seal, Summary, Writer};

const PREAMBLE: usize = 58;
const HEAD: usize = 116;

fn header() -> Header {
    let mut header = Header::default();
    header.run_id = "run-1".into();
    header.command = vec!["sh".into(), b"\xff".as_slice().into()];
    header
}

/// A sealed file with a checkpoint after each batch.
fn write(key: &Key, batches: &[Vec<Record>]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = Writer::new(&mut file, key.clone(), &header()).unwrap();
    for batch in batches {
        for record in batch {
            writer.write(record.clone()).unwrap();
        }
        writer.checkpoint().unwrap();
    }
    writer.seal(&Summary::default()).unwrap();
    file
}

/// The records that a reader yields, and how it ends.
fn read(file: &[u8], trusted: &PublicKey) -> (Vec<Record>, Result<Option<Seal>, ReadError>) {
    let mut records = Vec::new();
    let end = Reader::open(file, std::slice::from_ref(trusted)).and_then(|mut reader| {
        loop {
            match reader.next_record() {
                Ok(Some(record)) => records.push(record),
                Ok(None) => return Ok(reader.seal().cloned()),
                Err(error) => {
                    assert!(reader.next_record().is_err(), "an error must be final");
                    assert_eq!(reader.seal(), None);
                    return Err(error);
                }
            }
        }
    });
    let (batched, batched_end) = read_in_batches(file, trusted);
    assert_eq!(format!("{batched_end:?}"), format!("{end:?}"));
    assert!(batched == records || end.is_err() && records.starts_with(&batched));
    let mut visited = Vec::new();
    let visited_end = Reader::open(file, std::slice::from_ref(trusted)).and_then(|mut reader| {
        reader.visit_all(|record| visited.push(record.clone()))?;
        Ok(reader.seal().cloned())
    });
    assert_eq!(format!("{visited_end:?}"), format!("{end:?}"));
    assert_eq!(visited, records);
    (records, end)
}

fn read_in_batches(
    file: &[u8],
    trusted: &PublicKey,
) -> (Vec<Record>, Result<Option<Seal>, ReadError>) {
    let (mut records, mut batch) = (Vec::new(), Vec::new());
    let end = Reader::open(file, std::slice::from_ref(trusted)).and_then(|mut reader| {
        loop {
            if let Err(error) = reader.next_records(&mut batch) {
                assert!(reader.next_record().is_err(), "an error must be final");
                return Err(error);
            }
            if batch.is_empty() {
                return Ok(reader.seal().cloned());
            }
            records.extend_from_slice(&batch);
        }
    });
    (records, end)
}

/// The records as a reader should yield them.
fn numbered(batches: &[Vec<Record>]) -> Vec<Record> {
    let mut records = batches.concat();
    let events = records.iter_mut().filter_map(|record| match record {
        Record::Event(event) => Some(event),
        _ => None,
    });
    events.zip(0..).for_each(|(event, seq)| event.seq = seq);
    records
}

/// The preamble, then each frame.
fn split(file: &[u8]) -> Vec<&[u8]> {
    let (preamble, mut rest) = file.split_at(PREAMBLE);
    let mut parts = vec![preamble];
    while !rest.is_empty() {
        let stored = u32::from_le_bytes(rest[12..16].try_into().unwrap());
        parts.push(rest.split_off(..HEAD + stored as usize).unwrap());
    }
    parts
}
