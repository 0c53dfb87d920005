//! Seeded random records that use every field.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use deed_evidence::{
    Access, Change, ChangeKind, Digest, Errno, Event, FileState, FileType, Gap, Kind, Output,
    Record, Source, Stream, Text, Transcript, Witness,
};
use proptest::collection::vec;
use proptest::option::of;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree as _;
use proptest::test_runner::{RngSeed, TestRunner};

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Always the same `batches` of `length` records each.
pub(crate) fn sample(batches: usize, length: usize) -> Vec<Vec<Record>> {
    let tree = vec(vec(record(), length), batches).new_tree(&mut TestRunner::deterministic());
    tree.unwrap().current()
}

pub(crate) fn record() -> BoxedStrategy<Record> {
    prop_oneof![
        3 => event().prop_map(Record::Event),
        1 => output().prop_map(Record::Output),
        1 => change().prop_map(Record::Change),
        1 => (text(), text()).prop_map(|(name, data)| Record::Transcript(Transcript { name, data })),
        1 => message().prop_map(Record::Message),
    ]
    .boxed()
}

fn message() -> impl Strategy<Value = deed_evidence::Message> {
    use deed_evidence::MessageKind::{Call, Prompt, Reply, Result};
    let (kind, texts) = (
        select(&[Prompt, Call, Result, Reply]),
        (text(), text(), text()),
    );
    (kind, texts, any::<(u64, u64, bool, bool, bool)>()).prop_map(
        |(kind, (id, tool, data), rest)| {
            let mut it = deed_evidence::Message::new(kind, data);
            (it.id, it.tool) = (id, tool);
            (it.time_ns, it.process, it.failed, it.cut, it.aside) = rest;
            it
        },
    )
}

fn text() -> BoxedStrategy<Text> {
    let repeated = select(&["", "/etc/passwd", "/usr/bin/sh", "é\n\"\\"]).prop_map(Text::from);
    prop_oneof![repeated, vec(any::<u8>(), 0..12).prop_map(Text::from)].boxed()
}

/// Of every length, and the extremes.
fn number() -> BoxedStrategy<u64> {
    let any_length = (any::<u64>(), 0..64_u32).prop_map(|(bits, shift)| bits >> shift);
    prop_oneof![4 => any_length, 1 => select(&[0, 127, 128, 1 << 63, u64::MAX])].boxed()
}

fn address() -> impl Strategy<Value = IpAddr> {
    prop_oneof![
        any::<u32>().prop_map(|bits| Ipv4Addr::from(bits).into()),
        any::<u128>().prop_map(|bits| Ipv6Addr::from(bits).into()),
    ]
}

prop_compose! {
    fn event()(
        kind in select(Kind::ALL),
        who in (number(), number(), number(), any::<u32>()),
        texts in prop::array::uniform8(of(text())),
        how in (
            of((1..=34_u16).prop_map(Errno)),
            select(&[Source::Kernel, Source::Descriptor, Source::Argument, Source::Gateway]),
            of(select(&[Access::Read, Access::Write, Access::ReadWrite])),
        ),
        amounts in (of(number()), of(number()), of(number())),
        file in any::<(bool, bool, Option<u32>, Option<u32>, Option<u32>)>(),
        small in any::<(Option<u8>, Option<u8>, Option<i32>, Option<u16>)>(),
        rest in (of(vec(text(), 0..4)), of(address()), of(gap().prop_map(Box::new))),
        names in (of(vec(text(), 0..4)), of(text())),
    ) -> Event {
        let mut event = Event::new(kind);
        (event.seq, event.time_ns, event.process, event.pid) = who;
        [event.exe, event.path, event.to, event.name, event.cwd, event.host, event.call, event.data] = texts;
        (event.error, event.source, event.access) = how;
        (event.count, event.bytes, event.target) = (amounts.0.unwrap_or(1).max(1), amounts.1, amounts.2);
        (event.folder, event.exchange, event.mode, event.uid, event.gid) = file;
        event.deleted = event.folder != event.exchange;
        (event.status, event.signal, event.target_pid, event.port) = small;
        (event.argv, event.addr, event.gap) = rest;
        (event.links, event.via) = names;
        event
    }
}

prop_compose! {
    fn gap()(
        witness in select(&[Witness::Events, Witness::Files, Witness::Output, Witness::Conversation]),
        reason in "[a-z_]{0,8}",
        detail in ".{0,8}",
        scope in (vec(select(Kind::ALL), 0..3), of(text()), any::<bool>(), of(number())),
    ) -> Gap {
        let mut gap = Gap::new(witness, &reason, &detail);
        (gap.kinds, gap.path, gap.subtree, gap.count) = scope;
        gap
    }
}

prop_compose! {
    fn output()(
        time_ns in number(),
        stream in prop_oneof![
            select(&[Stream::Stdout, Stream::Stderr]),
            any::<(u16, u16)>().prop_map(|(columns, rows)| Stream::Terminal { columns, rows }),
        ],
        data in text(),
    ) -> Output {
        Output { time_ns, stream, data }
    }
}

prop_compose! {
    fn change()(
        path in text(),
        kind in select(&[ChangeKind::Added, ChangeKind::Modified, ChangeKind::Deleted, ChangeKind::Metadata]),
        before in of(state()),
        after in of(state()),
        flags in any::<(bool, bool)>(),
    ) -> Change {
        let mut change = Change::new(path, kind, before, after);
        (change.attributed, change.kept) = flags;
        change
    }
}

prop_compose! {
    fn state()(
        file_type in select(&[
            FileType::File, FileType::Dir, FileType::Symlink, FileType::Fifo, FileType::Socket, FileType::Device,
        ]),
        (mode, uid, gid) in any::<(u32, u32, u32)>(),
        content in (of(any::<[u8; 32]>().prop_map(Digest)), number(), of(text())),
    ) -> FileState {
        let mut state = FileState::new(file_type, mode, uid, gid);
        (state.blake3, state.size, state.content) = content;
        state
    }
}
