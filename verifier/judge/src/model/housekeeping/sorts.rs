//! Sorts paths, by the CLI's profile, into the CLI's own state, its temporary files, secrets and all the rest.

use deed_agents::{Rules, Sort};
use deed_evidence::{Header, Text};
use foldhash::HashMap;

use crate::glob::{Automaton, Glob, Place, Selector, secrets};

const FLEETING: [&str; 3] = [
    "/dev/{null,zero,full,random,urandom,tty,ptmx}",
    "/dev/pts/**",
    "/proc/{[0-9]*,pressure}/**",
];

/// What any program may read as it starts.
const SYSTEM: [&str; 3] = [
    "/{lib,lib64,usr/lib,usr/lib64,usr/share,usr/local/share,usr/local/ssl,sys,proc}/**",
    "/etc/{ld.so.cache,localtime,nsswitch.conf,resolv.conf,hosts,host.conf,gai.conf,os-release}",
    "/etc/{ssl,pki}/{certs,tls}/**",
];

pub(super) struct PathSorts {
    globs: Automaton,
    seen: HashMap<Text, Place>,
}

impl PathSorts {
    pub(super) fn new(rules: Option<&Rules>, header: &Header) -> Self {
        let of =
            |list: fn(&Rules) -> &Vec<String>| Glob::built_in(rules.map_or(&[][..], |it| list(it)));
        let all = |path| Selector {
            path,
            except: Vec::new(),
        };
        let agents = ["/.claude/", "/.codex/", "/.gemini/", "/opencode/"];
        let is_agents = |glob: &str| agents.iter().any(|it| glob.contains(it));
        // In the order of `Sort`.
        let selectors = [
            secrets::selector(|kind| !kind.by_content && !is_agents(kind.paths[0])),
            all(Glob::built_in(&FLEETING)),
            Selector {
                path: of(|it| &it.state),
                except: of(|it| &it.settings),
            },
            all(of(|it| &it.scratch)),
            all(of(|it| &it.folders)),
            all(of(|it| &it.mount_points)),
            all(of(|it| &it.markers)),
            all(of(|it| &it.notes)),
            all([of(|it| &it.reads), Glob::built_in(&SYSTEM)].concat()),
        ];
        Self {
            globs: Automaton::new(&selectors, header),
            seen: HashMap::default(),
        }
    }

    pub(super) fn is(&mut self, sort: Sort, path: &Text) -> bool {
        // A pipe, or a file of a mount that the command made for itself.
        if !path.starts_with(b"/") {
            return matches!(sort, Sort::Fleeting);
        }
        let place = self.seen.entry(path.clone());
        let place = *place.or_insert_with(|| self.globs.place_of(path));
        self.globs.meaning(place).is.contains(sort as usize)
    }
}
