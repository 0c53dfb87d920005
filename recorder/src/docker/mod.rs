//! The Docker backend: finds or pulls an image, and keeps a container of it for the sandbox to be built in.
//!
//! ```text
//! dockerd ── shim ── waiter            the container's pid 1, until the recorder hangs up
//! recorder ── keeper ── guest ── init ── command
//!                       └ in the container's pid namespace, on the container's layers
//! ```
//!
//! The command does not run in the container itself, for three reasons. None of the image's code may run
//! unrecorded, as an entry point or a health check would. Docker's overlay has no file handles, so the
//! kernel would not report `chmod`, `chown` or `setxattr` on it. And the command's cgroup must not depend
//! on Docker's cgroup driver.

mod container;
mod daemon;
mod error;
mod image;
mod waiter;

pub(crate) use container::Container;
pub(crate) use error::DockerError;
pub(crate) use image::Image;
