//! Events about files: from a call's observations, or else from what was looked up as it returned.

use deed_abi::{FMODE_CREATED, Operation};
use deed_evidence::{Access, Event, Kind, Source};

use super::Decoder;
use super::call::{Returned, id};
use super::operand::{Object, Observation};
use crate::capture::calls::Action;
use crate::capture::paths::File;

const PERMISSIONS: u32 = 0o7777;

/// One event to be, with the files that it names.
struct Use<'a> {
    event: Event,
    file: &'a File,
    to: Option<&'a File>,
}

impl Decoder {
    pub(super) fn files(&mut self, returned: &Returned) {
        // What has only waited has neither done nor tried anything new.
        let waited = returned.failed_with(&[libc::EAGAIN, libc::EINTR]);
        for (index, observation) in returned.observations.iter().enumerate() {
            // An `open` that got as far as the file has made it, whatever came of the rest, or has
            // found it: the kernel asks leave to create before it looks (fs/namei.c, lookup_open).
            let next = returned.observations.get(index + 1);
            let made = observation.operation == Operation::Create && next.is_some();
            let found = |next: &Observation| {
                next.operation == Operation::Open && next.head.value as u32 & FMODE_CREATED == 0
            };
            if self.observed_early && made && next.is_some_and(found) {
                continue;
            }
            // An LSM program is asked about an exchange twice, and first with the names reversed.
            if next.is_some_and(|next| is_reverse_rename(observation, next)) {
                continue;
            }
            let may_fail =
                self.observed_early && !made && observation.operation != Operation::Protect;
            let in_vain = returned.result == 0
                && returned.call.action == Action::Move
                && !(observation.operation == Operation::Read && observation.head.value == 1);
            if may_fail && (waited || in_vain) {
                continue;
            }
            for mut used in observed(returned, observation) {
                used.event.error = returned.error.filter(|_| may_fail);
                self.file_event(returned, used);
            }
        }
        if let Some(used) = by_change_time(returned) {
            self.file_event(returned, used);
        } else if !waited {
            for used in looked_up(returned) {
                self.file_event(returned, used);
            }
        }
    }

    fn file_event(
        &mut self,
        returned: &Returned,
        Use {
            mut event,
            file,
            to,
        }: Use,
    ) {
        (event.path, event.to) = (file.path.clone(), to.and_then(|to| to.path.clone()));
        event.folder |= matches!(event.kind, Kind::List | Kind::Mkdir | Kind::Rmdir);
        // A name that is being made or removed can be out of the kernel's table for the moment.
        event.deleted = file.deleted
            && !matches!(
                event.kind,
                Kind::Create
                    | Kind::Mkdir
                    | Kind::Symlink
                    | Kind::Unlink
                    | Kind::Rmdir
                    | Kind::Rename
            );
        add_details(returned, &mut event);
        if event.error.is_none() {
            if event.kind == Kind::Open && returned.call.action == Action::Is(Kind::Open) {
                event.via = super::via::asked(returned, file, self.has_mounted);
            }
            let mapped = returned.call.action == Action::Map;
            for file in std::iter::once(file).chain(to) {
                self.gaps.check(&event, file, mapped);
            }
            let identity = if event.kind == Kind::Rename && !self.observed_early {
                to.unwrap_or(file)
            } else {
                file
            }
            .identity;
            self.recent
                .check(returned.head.thread, &event, identity, &mut self.gaps);
            if let (Kind::Rename, Some(from), Some(to)) = (event.kind, &event.path, &event.to) {
                self.paths.renamed(from, to, event.exchange);
            }
        }
        self.emit(&returned.head, event);
    }
}

fn is_folder(mode: u32) -> bool {
    mode & libc::S_IFMT == libc::S_IFDIR
}

fn is_reverse_rename(one: &Observation, other: &Observation) -> bool {
    let leads_to = |from: &Observation, to: &Observation| {
        from.operation == Operation::Rename
            && from
                .second
                .as_ref()
                .is_some_and(|new| new.path == to.file().path)
    };
    leads_to(one, other) && leads_to(other, one)
}

/// A change of attributes that was not notified. Its file is the last whose change time moved:
/// an overlay first copies up the folders above it.
fn by_change_time<'a>(returned: &Returned<'a>) -> Option<Use<'a>> {
    let Action::Is(kind) = returned.call.action else {
        return None;
    };
    let observation = returned.observed(Operation::ChangeTime).last()?;
    if returned.error.is_some()
        || returned.observed(Operation::Attributes).next().is_some()
        || (kind == Kind::Chown && owner(returned) == (None, None))
    {
        return None;
    }
    let file = name_used(returned, observation);
    let mut event = Event::new(kind);
    event.folder = is_folder(file.mode);
    event.mode = (kind == Kind::Chmod).then_some(file.mode & PERMISSIONS);
    Some(Use {
        event,
        file,
        to: None,
    })
}

fn observed<'a>(
    returned: &Returned,
    observation: &'a Observation,
) -> impl Iterator<Item = Use<'a>> + use<'a> {
    let value = observation.head.value;
    let file = if observation.operation == Operation::Link {
        name_used(returned, observation)
    } else {
        observation.file()
    };
    // For a folder's entry, the name's own mode is the folder's.
    let at_return = returned.head.value as u32;
    let mode = match observation.operation {
        Operation::Create
            if (at_return ^ value as u32) & libc::S_IFMT == 0 && returned.error.is_none() =>
        {
            at_return
        }
        Operation::Create
        | Operation::Delete
        | Operation::Rename
        | Operation::Link
        | Operation::Attributes => value as u32,
        _ => file.mode,
    };
    let kind = match (observation.operation, returned.call.action) {
        (Operation::Open, _) => Some(Kind::Open),
        (Operation::Read, _) if is_folder(mode) => Some(Kind::List),
        (Operation::Read | Operation::Map, _) => Some(Kind::Read),
        (Operation::Write | Operation::Protect, _) => Some(Kind::Write),
        (Operation::Create, _) if is_folder(mode) => Some(Kind::Mkdir),
        (Operation::Create, _) if mode & libc::S_IFMT == libc::S_IFLNK => Some(Kind::Symlink),
        (Operation::Create, _) => Some(Kind::Create),
        (Operation::Delete, _) if is_folder(mode) => Some(Kind::Rmdir),
        (Operation::Delete, _) => Some(Kind::Unlink),
        (Operation::Rename, _) => Some(Kind::Rename),
        (Operation::Link, _) => Some(Kind::Link),
        (Operation::Truncate, _) => Some(Kind::Truncate),
        (Operation::Attributes, Action::Is(kind @ (Kind::Chown | Kind::Xattr))) => Some(kind),
        // Also a write, which takes a setuid bit away.
        (Operation::Attributes, _) => Some(Kind::Chmod),
        (
            Operation::Program
            | Operation::Connect
            | Operation::Bind
            | Operation::Address
            | Operation::Send
            | Operation::Signal
            | Operation::ChangeTime,
            _,
        ) => None,
    };
    let written = (observation.operation == Operation::Map && value == 1).then_some(Kind::Write);
    let operation = observation.operation;
    kind.into_iter().chain(written).map(move |kind| {
        let mut event = Event::new(kind);
        event.folder =
            is_folder(mode) || (operation == Operation::Attributes && is_folder(file.mode));
        match kind {
            Kind::Open => event.access = access(value & 1 != 0, value & 2 != 0),
            Kind::Create | Kind::Mkdir | Kind::Chmod => event.mode = Some(mode & PERMISSIONS),
            Kind::Write if operation == Operation::Protect => event.bytes = Some(value),
            _ => {}
        }
        Use {
            event,
            file,
            to: observation.second.as_ref(),
        }
    })
}

/// The name by which a call reached its file. An observation may give all the names that the file is known by:
/// any of them is true of the file, and the argument only chooses among them.
fn name_used<'a>(returned: &Returned, observation: &'a Observation) -> &'a File {
    let asked = returned
        .first
        .as_ref()
        .and_then(|(object, _)| object.file()?.path.as_deref());
    let new = observation
        .second
        .as_ref()
        .and_then(|file| file.path.as_deref());
    let last_name = |path: &'_ [u8]| path.rsplit(|byte| *byte == b'/').next().map(<[u8]>::to_vec);
    let names = observation.first.iter().filter_map(Object::file);
    let names = names.filter(|file| {
        file.path.is_some() && (file.path.as_deref() != new || observation.first.len() == 1)
    });
    // The newest name comes first, and the last of equals wins: the oldest.
    let fit = |file: &&File| {
        (
            file.path.as_deref() == asked,
            file.path.as_deref().and_then(last_name) == asked.and_then(last_name),
        )
    };
    names.max_by_key(fit).unwrap_or(&File::UNKNOWN)
}

fn access(read: bool, write: bool) -> Option<Access> {
    match (read, write) {
        (true, true) => Some(Access::ReadWrite),
        (false, true) => Some(Access::Write),
        (_, false) => Some(Access::Read),
    }
}

/// What the call did or tried that had no observation.
fn looked_up<'a>(returned: &'a Returned) -> Vec<Use<'a>> {
    let operand = |operand: &'a Option<(Object, Source)>| {
        operand
            .as_ref()
            .and_then(|(object, source)| Some((object.file()?, *source)))
    };
    // A Unix socket has a file too, but what goes to it is sent, not written.
    let is_socket = |(file, _): &(&File, Source)| file.mode & libc::S_IFMT == libc::S_IFSOCK;
    let (first, second) = (operand(&returned.first), operand(&returned.second));
    let on = |kind, operand: Option<(&'a File, Source)>| {
        operand.map(|(file, source)| {
            let mut event = returned.event(kind, source);
            event.folder = is_folder(file.mode);
            Use {
                event,
                file,
                to: None,
            }
        })
    };
    let succeeded = returned.error.is_none();
    let uses = match returned.call.action {
        Action::Move | Action::Allocate => {
            let wrote = returned.result != 0 || returned.call.action == Action::Allocate;
            [
                on(Kind::Read, first),
                on(Kind::Write, second.filter(|it| wrote && !is_socket(it))),
                None,
            ]
        }
        Action::Map => {
            let [_, _, protection, flags, ..] = returned.arguments.map(|argument| argument as i32);
            let writes = protection & libc::PROT_WRITE != 0 && flags & libc::MAP_SHARED != 0;
            [
                on(Kind::Read, first),
                on(Kind::Write, first.filter(|_| writes)),
                None,
            ]
        }
        Action::Is(Kind::Open) => {
            let flags = open_flags(returned);
            let has = |flag| flags.is_some_and(|flags| flags & flag != 0);
            // A descriptor of `O_PATH` can be neither read nor written.
            let file = first.filter(|_| !has(libc::O_PATH));
            let created = file.filter(|(file, _)| file.created);
            let emptied = file.filter(|(file, _)| {
                succeeded
                    && has(libc::O_TRUNC)
                    && !file.created
                    && file.mode & libc::S_IFMT == libc::S_IFREG
            });
            let mut open = on(Kind::Open, file);
            if let Some((open, flags)) = open.as_mut().zip(flags) {
                let wanted = flags & libc::O_ACCMODE;
                open.event.access = access(
                    wanted != libc::O_WRONLY,
                    wanted != libc::O_RDONLY || has(libc::O_CREAT | libc::O_TRUNC) && !succeeded,
                );
            }
            [on(Kind::Create, created), open, on(Kind::Truncate, emptied)]
        }
        Action::Is(kind @ (Kind::Rename | Kind::Link)) => {
            let both = second.and_then(|(to, _)| {
                Some(Use {
                    to: Some(to),
                    ..on(kind, first)?
                })
            });
            [both, None, None]
        }
        Action::Is(Kind::Unlink)
            if returned
                .detail()
                .is_some_and(|flags| flags as i32 & libc::AT_REMOVEDIR != 0) =>
        {
            [on(Kind::Rmdir, first), None, None]
        }
        // With neither id given, nothing is asked for.
        Action::Is(Kind::Chown) if owner(returned) == (None, None) => [None, None, None],
        Action::Is(kind) if kind.is_change() || kind == Kind::List => [on(kind, first), None, None],
        _ => [None, None, None],
    };
    uses.into_iter().flatten().collect()
}

fn open_flags(returned: &Returned) -> Option<i32> {
    match (returned.detail(), returned.call.name) {
        (Some(flags), _) => Some(flags as i32),
        (None, "creat") => Some(libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC),
        (None, _) => Some(u64::from_ne_bytes(*returned.extra?.whole()?.first_chunk()?) as i32),
    }
}

fn owner(returned: &Returned) -> (Option<u32>, Option<u32>) {
    (
        id(returned.detail()),
        id(returned.argument(returned.call.detail.saturating_add(1))),
    )
}

/// Adds what only the call's arguments and result tell.
fn add_details(returned: &Returned, event: &mut Event) {
    let action = returned.call.action;
    match event.kind {
        Kind::Read | Kind::Write if event.error.is_some() => {}
        Kind::Read | Kind::Write if action == Action::Move => {
            event.bytes = u64::try_from(returned.result).ok()
        }
        Kind::Read | Kind::Write if action == Action::Map => event.bytes = returned.argument(1),
        kind if action != Action::Is(kind) => {}
        Kind::Rename => {
            event.exchange = returned
                .detail()
                .is_some_and(|flags| flags as u32 & libc::RENAME_EXCHANGE != 0)
        }
        Kind::Chown => (event.uid, event.gid) = owner(returned),
        Kind::Symlink | Kind::Xattr => event.name = returned.text(),
        Kind::Create | Kind::Mkdir | Kind::Chmod if event.mode.is_none() => {
            event.mode = returned.detail().map(|mode| mode as u32 & PERMISSIONS)
        }
        _ => {}
    }
}
