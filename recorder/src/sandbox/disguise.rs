//! Makes a staged sandbox look like an ordinary container, so that its command cannot read from a
//! name that it is being tested.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt as _;

const NAME: &std::ffi::CStr = c"init";
/// Where `arg_start` is among the fields of /proc/PID/stat that follow the process's name.
const ARGUMENTS_FIELD: usize = 45;

/// Gives this process the name and the command line of an ordinary pid 1.
pub(super) fn rename_init() -> io::Result<()> {
    rustix::thread::set_name(NAME)?;
    let stat = fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit(')').next().unwrap_or_default();
    let fields = fields.split_whitespace().skip(ARGUMENTS_FIELD);
    let mut bounds = fields.map_while(|it| it.parse::<u64>().ok());
    let (Some(start), Some(end)) = (bounds.next(), bounds.next()) else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    // The kernel reads the command line from the process's memory, which nothing here reads again.
    let mut arguments = NAME.to_bytes().to_vec();
    arguments.resize(end.saturating_sub(start) as usize, 0);
    let memory = File::options().write(true).open("/proc/self/mem")?;
    memory.write_all_at(&arguments, start)
}
